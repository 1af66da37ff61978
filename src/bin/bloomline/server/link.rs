//! A connection to a server or a cluster that lasts through failovers and resharding.
//!
//! A write counts as done only when the replicas have it, since a failover would otherwise lose items that
//! the program has reported as added.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use redis::cluster::ClusterConnection;
use redis::cluster_routing::{Route, RoutingInfo, SingleNodeRoutingInfo as Node, Slot, SlotAddr};
use redis::{Cmd, Connection, FromRedisValue, InfoDict, RedisError, RedisResult, Value, cmd};

use super::address::{self, Address};
use super::error::reason;
use crate::interrupt;

const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(100);

enum Open {
    Single(Box<Connection>),
    Cluster(Box<ClusterConnection>),
}

pub struct Link {
    address: Address,
    /// The primaries and the replicas of a cluster. Both are empty for a single server.
    primaries: Vec<address::Node>,
    replicas: Vec<address::Node>,
    /// The index in `primaries` of each slot's owner, as of when the link was made.
    owners: HashMap<Slot, usize>,
    open: Option<Open>,
    /// How often the connection has broken.
    breaks: u64,
    /// How long a server may be away.
    pub patience: Duration,
}

/// Whether the server did not run the command, and may do so later.
fn is_put_off(error: &RedisError) -> bool {
    matches!(error.code(), Some("MOVED" | "TRYAGAIN" | "CLUSTERDOWN" | "LOADING" | "MASTERDOWN" | "BUSY"))
}

impl Link {
    pub fn connect(url: &str) -> Result<Self> {
        let address = Address::parse(url)?;
        let shown = address.shown();
        let failed = |error| reason(&error).context(format!("cannot use {shown}"));
        let mut first = address.connect(None).map_err(failed)?;
        let info: InfoDict = cmd("INFO").arg("cluster").query(&mut first).map_err(failed)?;
        if let Err(error) = cmd("BF.PLAN").arg(0.01).arg(100).exec(&mut first)
            && error.detail().is_some_and(|text| text.starts_with("unknown command"))
        {
            bail!(
                "the server at {shown} has not loaded the Bloomline module; add its loadmodule line to redis.conf"
            );
        }
        let (primaries, replicas, owners) = Default::default();
        let mut link =
            Self { address, primaries, replicas, owners, open: None, breaks: 0, patience: PATIENCE };
        if info.get("cluster_enabled") != Some(1) {
            link.open = Some(Open::Single(Box::new(first)));
            return Ok(link);
        }
        for range in cmd("CLUSTER").arg("SLOTS").query::<Vec<Vec<Value>>>(&mut first).map_err(failed)? {
            for (index, node) in range.iter().skip(2).enumerate() {
                let Some([host, port, ..]) = node.as_sequence() else { continue };
                let node = (
                    redis::from_redis_value_ref(host).unwrap_or_default(),
                    redis::from_redis_value_ref(port)?,
                );
                let nodes = if index == 0 { &mut link.primaries } else { &mut link.replicas };
                let known = nodes.iter().position(|known| *known == node).unwrap_or(nodes.len());
                nodes.extend((known == nodes.len()).then_some(node));
                if index == 0 {
                    let [first, last] = [&range[0], &range[1]].map(redis::from_redis_value_ref::<u16>);
                    link.owners.extend((first?..=last?).filter_map(Slot::new).map(|slot| (slot, known)));
                }
            }
        }
        anyhow::ensure!(link.is_cluster(), "the cluster at {shown} serves no slots");
        Ok(link)
    }

    /// A second link to the same servers.
    pub fn another(&self) -> Self {
        let (primaries, replicas, owners) =
            (self.primaries.clone(), self.replicas.clone(), self.owners.clone());
        Self { address: self.address.clone(), primaries, replicas, owners, open: None, ..*self }
    }

    /// How many of the keys belong to each primary of a cluster.
    pub fn spread(&self, keys: &[String]) -> Vec<usize> {
        let mut counts = vec![0; self.primaries.len()];
        keys.iter()
            .filter_map(|key| self.owners.get(&Slot::for_key(key)))
            .for_each(|&owner| counts[owner] += 1);
        counts
    }

    /// A new name in the slot of `key`. It starts like `key`, so that the same ACL rules cover it.
    pub fn temporary_name(&self, key: &str) -> String {
        let run = RandomState::new().hash_one(()) as u32;
        let mut names = (0u64..).map(|number| format!("{key}:bloomline-tmp:{run:08x}:{number}"));
        let fits = |name: &String| !self.is_cluster() || Slot::for_key(name) == Slot::for_key(key);
        names.find(fits).expect("some number gives each slot")
    }

    pub fn is_cluster(&self) -> bool {
        !self.primaries.is_empty()
    }

    /// A plain connection to each server that has keys.
    pub fn each_primary(&self) -> Result<Vec<Connection>> {
        let nodes = self.primaries.iter().map(Some).chain((!self.is_cluster()).then_some(None));
        nodes.map(|node| self.address.connect(node).map_err(|error| reason(&error))).collect()
    }

    fn open(&mut self) -> RedisResult<&mut Open> {
        let open = match self.open.take() {
            Some(open) => open,
            None if self.is_cluster() => Open::Cluster(Box::new(
                self.address.connect_to_cluster(&[&self.primaries[..], &self.replicas].concat())?,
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
            waited => Ok(waited.ok().map(|()| reply)),
        }
    }

    fn wait_for_replicas(&mut self, node: &Node) -> RedisResult<()> {
        while interrupt::check().is_ok() {
            let info = String::from_redis_value(self.send(node, cmd("INFO").arg("replication"))?)?;
            let online = info.matches("state=online").count();
            // A primary that has just stepped down refuses the WAIT.
            if online == 0 && (info.contains("role:master") || !self.is_cluster())
                || usize::from_redis_value(self.send(node, cmd("WAIT").arg(online).arg(1000))?)? >= online
            {
                break;
            }
        }
        Ok(())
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
                    Err(error)
                        if is_put_off(&error) || error.code() == Some("READONLY") && self.breaks > 0 =>
                    {
                        error
                    }
                    Err(error) if error.code().is_some() => return Err(reason(&error)),
                    _ => {
                        (self.open, self.breaks) = (None, self.breaks + 1);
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
