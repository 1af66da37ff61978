//! A connection to a server or a cluster that lasts through failovers and resharding.
//!
//! A write counts as done only when the replicas have it, since a failover would otherwise lose items that
//! the program has reported as added.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use redis::cluster::ClusterConnection;
use redis::cluster_routing::{Route, RoutingInfo, SingleNodeRoutingInfo as Node, Slot, SlotAddr};
use redis::{Cmd, Connection, FromRedisValue, InfoDict, RedisError, RedisResult, Value, cmd};

use super::address::Address;
use super::error::reason;
use super::topology::{self, PATIENCE, PAUSE, Topology};
use crate::interrupt;

/// Sentinels name the new primary within about this long after they have promoted it.
const SENTINEL_DELAY: Duration = Duration::from_secs(3);

enum Open {
    Single(Box<Connection>),
    Cluster(Box<ClusterConnection>),
}

pub struct Link {
    address: Address,
    pub topology: Topology,
    open: Option<Open>,
    /// The replicas that the last write waited for.
    replicas_online: usize,
    /// How long a server may be away.
    pub patience: Duration,
}

/// Whether the server did not run the command, and may do so later.
fn is_put_off(error: &RedisError) -> bool {
    topology::is_busy(error)
        || matches!(error.code(), Some("MOVED" | "TRYAGAIN" | "CLUSTERDOWN" | "MASTERDOWN"))
}

impl Link {
    pub fn connect(url: &str) -> Result<Self> {
        let mut address = Address::parse(url)?;
        let (topology, first) =
            topology::discover(&mut address).with_context(|| format!("cannot use {}", address.shown()))?;
        let open = topology.primaries.is_empty().then(|| Open::Single(Box::new(first)));
        Ok(Self { address, topology, open, replicas_online: 0, patience: PATIENCE })
    }

    /// A second link to the same servers.
    pub fn another(&self) -> Self {
        Self { address: self.address.clone(), topology: self.topology.clone(), open: None, ..*self }
    }

    /// A new name in the slot of `key`. It starts like `key`, so that the same ACL rules cover it.
    pub fn temporary_name(&self, key: &str) -> String {
        let run = RandomState::new().hash_one(()) as u32;
        let mut names = (0u64..).map(|number| format!("{key}:bloomline-tmp:{run:08x}:{number}"));
        let fits = |name: &String| !self.is_cluster() || Slot::for_key(name) == Slot::for_key(key);
        names.find(fits).expect("some number gives each slot")
    }

    pub fn is_cluster(&self) -> bool {
        !self.topology.primaries.is_empty()
    }

    /// The address of each server that has keys, and a plain connection to it.
    pub fn each_primary(&self) -> impl Iterator<Item = (String, RedisResult<Connection>)> {
        let nodes = self.topology.primaries.iter().map(Some).chain((!self.is_cluster()).then_some(None));
        nodes.map(|node| {
            (
                node.map_or(self.address.shown(), |(host, port)| format!("{host}:{port}")),
                self.address.connect(node),
            )
        })
    }

    /// After a FAILOVER, the server that was the primary names the new one. Sentinels are asked in any case.
    fn follow_primary(&mut self) {
        if let Some(Open::Single(connection)) = self.open.as_mut().filter(|_| !self.address.has_sentinels())
            && let Ok(info) = cmd("INFO").arg("replication").query::<InfoDict>(connection)
            && let Some(primary) = info.get("master_host").zip(info.get("master_port"))
        {
            self.address.move_to(&primary);
        }
    }

    fn open(&mut self) -> RedisResult<&mut Open> {
        let open = match self.open.take() {
            Some(open) => open,
            None if self.is_cluster() => Open::Cluster(Box::new(
                self.address
                    .connect_to_cluster(&[&self.topology.primaries[..], &self.topology.replicas].concat())?,
            )),
            None => Open::Single(Box::new(self.address.connect(None)?)),
        };
        Ok(self.open.insert(open))
    }

    fn send(&mut self, node: &Node, command: &Cmd) -> RedisResult<Value> {
        match self.open()? {
            Open::Single(connection) => command.query(connection),
            Open::Cluster(cluster) => {
                cluster.route_command(command, RoutingInfo::SingleNode(node.clone()))?.extract_error()
            }
        }
    }

    /// Runs a command on the node that has the key, even while its slot is on the move. A write is
    /// followed to the replicas, and gives `None` if that fails.
    fn send_for(&mut self, key: &str, command: &Cmd, is_write: bool) -> RedisResult<Option<Value>> {
        let mut node = Node::SpecificNode(Route::with_key(key, SlotAddr::Master));
        let mut reply = self.send(&node, command);
        if let Err(error) = &reply
            && let (Some("ASK"), Some((address, _))) = (error.code(), error.redirect_node())
            && let Some((host, Ok(port))) = address.rsplit_once(':').map(|(host, port)| (host, port.parse()))
        {
            node = Node::ByAddress { host: host.into(), port };
            reply = self.send(&node, &cmd("ASKING")).and_then(|_| self.send(&node, command));
        }
        let reply = reply?;
        if !is_write {
            return Ok(Some(reply));
        }
        match self.wait_for_replicas(&node) {
            Err(error) if error.code() == Some("NOPERM") => Err(error),
            waited => Ok(waited.is_ok_and(|is_safe| is_safe).then_some(reply)),
        }
    }

    /// Returns `false` if this server may no longer be the primary, and so may lose the write.
    fn wait_for_replicas(&mut self, node: &Node) -> RedisResult<bool> {
        while interrupt::check().is_ok() {
            let info = String::from_redis_value(self.send(node, cmd("INFO").arg("replication"))?)?;
            let online = info.matches("state=online").count();
            // A Sentinel promotes a replica first, and tells the old primary only later.
            if std::mem::replace(&mut self.replicas_online, online) > online && self.address.has_sentinels() {
                std::thread::sleep(SENTINEL_DELAY);
                return Ok(false);
            }
            // A primary that has just stepped down refuses the WAIT.
            if online == 0 && (info.contains("role:master") || !self.is_cluster())
                || usize::from_redis_value(self.send(node, cmd("WAIT").arg(online).arg(1000))?)? >= online
            {
                break;
            }
        }
        Ok(true)
    }

    /// Runs a command at most once. `None` means that the connection broke, so it may or may not have run.
    fn attempt(
        &mut self,
        key: &str,
        command: &Cmd,
        is_write: bool,
        deadline: Instant,
    ) -> Result<Option<Value>> {
        loop {
            let error = match self.open().map(drop) {
                Err(error) => error,
                Ok(()) => match self.send_for(key, command, is_write) {
                    Ok(Some(reply)) => return Ok(Some(reply)),
                    Err(error) if is_put_off(&error) => error,
                    Err(error)
                        if error.code() == Some("READONLY")
                            && (self.topology.was_primary || self.is_cluster()) =>
                    {
                        self.follow_primary();
                        error
                    }
                    Err(error) if error.code().is_some() => return Err(reason(&error)),
                    _ => {
                        self.open = None;
                        return Ok(None);
                    }
                },
            };
            if Instant::now() > deadline {
                return Err(reason(&error).context(self.lost()));
            }
            self.open = None;
            interrupt::check()?;
            std::thread::sleep(PAUSE);
        }
    }

    fn lost(&self) -> String {
        format!("{} did not answer for {} seconds", self.address.shown(), self.patience.as_secs())
    }

    fn repeat<T: FromRedisValue>(&mut self, key: &str, command: &Cmd, is_write: bool) -> Result<T> {
        let mut deadline = None;
        loop {
            if let Some(reply) =
                self.attempt(key, command, is_write, deadline.unwrap_or(Instant::now() + self.patience))?
            {
                return T::from_redis_value(reply).context("the server's reply is not Bloomline's");
            }
            anyhow::ensure!(
                Instant::now() < *deadline.get_or_insert(Instant::now() + self.patience),
                self.lost()
            );
            std::thread::sleep(PAUSE);
        }
    }

    pub fn read<T: FromRedisValue>(&mut self, key: &str, command: &Cmd) -> Result<T> {
        self.repeat(key, command, false)
    }

    /// For a write that does no harm if it runs twice.
    pub fn write<T: FromRedisValue>(&mut self, key: &str, command: &Cmd) -> Result<T> {
        self.repeat(key, command, true)
    }

    /// For any other write. `None` means that it may or may not have run.
    pub fn write_once<T: FromRedisValue>(&mut self, key: &str, command: &Cmd) -> Result<Option<T>> {
        Ok(self
            .attempt(key, command, true, Instant::now() + self.patience)?
            .map(T::from_redis_value)
            .transpose()?)
    }

    /// Whether each key exists.
    pub fn exist(&mut self, keys: &[String]) -> Result<Vec<bool>> {
        let (mut single, mut spread) = (redis::pipe(), redis::cluster::cluster_pipe());
        for key in keys {
            single.exists(key);
            spread.exists(key);
        }
        let at_once = self.open().and_then(|open| match open {
            Open::Single(connection) => single.query(connection),
            Open::Cluster(cluster) => spread.query(cluster),
        });
        // A pipeline fails if a slot is moving, so fall back to asking for one key at a time.
        at_once.or_else(|_| {
            self.open = None;
            keys.iter().map(|key| self.read(key, cmd("EXISTS").arg(key))).collect()
        })
    }
}
