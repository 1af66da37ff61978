//! Finding out what is at a URL: a server, a Sentinel, or a node of a cluster.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use redis::cluster_routing::Slot;
use redis::{Connection, InfoDict, RedisError, RedisResult, Value, cmd};

use super::address::{Address, Node};
use super::error::reason;
use crate::interrupt;

/// How long a server may be away.
pub const PATIENCE: Duration = Duration::from_secs(60);
pub const PAUSE: Duration = Duration::from_millis(100);

/// The servers as they were when the program started. The lists are empty unless they are a cluster.
#[derive(Clone, Default)]
pub struct Topology {
    pub primaries: Vec<Node>,
    pub replicas: Vec<Node>,
    /// The index in `primaries` of each slot's owner.
    pub owners: HashMap<Slot, usize>,
    /// Whether the URL led to a primary.
    pub was_primary: bool,
}

/// Whether the server is loading or running a script, so that it did not run the command and may do so later.
pub fn is_busy(error: &RedisError) -> bool {
    matches!(error.code(), Some("LOADING" | "BUSY"))
        || error.detail().is_some_and(|it| it.contains("is busy running"))
}

/// Tries again while the server is busy.
pub fn patiently<T>(mut work: impl FnMut() -> RedisResult<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        match work() {
            Err(error) if is_busy(&error) && start.elapsed() < PATIENCE => interrupt::check()?,
            outcome => return outcome.map_err(|error| reason(&error)),
        }
        std::thread::sleep(PAUSE);
    }
}

fn greet(address: &Address) -> Result<(Connection, InfoDict)> {
    patiently(|| {
        let mut connection = address.connect(None)?;
        cmd("INFO").query(&mut connection).map(|info| (connection, info))
    })
}

/// Also returns a connection to the server. If the address is a Sentinel's, it is changed to follow that.
pub fn discover(address: &mut Address) -> Result<(Topology, Connection)> {
    let mut greeting = greet(address);
    if !greeting.as_ref().is_ok_and(|(_, info)| !info.contains_key(&"sentinel_masters"))
        && let Some(sentinel) = address.connect_to_sentinel()
    {
        follow(address, sentinel)?;
        greeting = greet(address);
    }
    let (mut connection, info) = greeting?;
    if let Err(error) = cmd("BF.PLAN").arg(0.01).arg(100).exec(&mut connection)
        && error.detail().is_some_and(|text| text.starts_with("unknown command"))
    {
        bail!("the server has not loaded the Bloomline module; add its loadmodule line to redis.conf");
    }
    let mut topology =
        Topology { was_primary: info.get("role") == Some(String::from("master")), ..Default::default() };
    if info.get("cluster_enabled") == Some(1) {
        // The client library pings each node, and would hide the cause of a refusal.
        patiently(|| cmd("PING").exec(&mut connection))?;
        let ranges: Vec<Vec<Value>> = patiently(|| cmd("CLUSTER").arg("SLOTS").query(&mut connection))?;
        ranges.iter().try_for_each(|range| topology.add_slots(range))?;
        ensure!(!topology.primaries.is_empty(), "the cluster serves no slots");
    }
    Ok((topology, connection))
}

fn follow(address: &mut Address, mut sentinel: Connection) -> Result<()> {
    let mut ask = |words: &[&str]| {
        patiently(|| cmd("SENTINEL").arg(words).query::<Vec<HashMap<String, String>>>(&mut sentinel))
    };
    let names: Vec<_> =
        ask(&["MASTERS"])?.into_iter().filter_map(|mut primary| primary.remove("name")).collect();
    let service = address.service.clone().or_else(|| names.first().filter(|_| names.len() == 1).cloned());
    let service = service.filter(|service| names.contains(service)).with_context(|| {
        format!("this Sentinel watches {names:?}; name one of them with ?service= in --url")
    })?;
    let node =
        |other: HashMap<String, String>| Some((other.get("ip")?.clone(), other.get("port")?.parse().ok()?));
    let others: Vec<_> = ask(&["SENTINELS", &service])?.into_iter().filter_map(node).collect();
    address.follow_sentinels(service, &others);
    Ok(())
}

impl Topology {
    /// `range` is a row of CLUSTER SLOTS: the first and the last slot, the primary, and its replicas.
    fn add_slots(&mut self, range: &[Value]) -> Result<()> {
        for (index, node) in range.iter().skip(2).enumerate() {
            let Some([host, port, ..]) = node.as_sequence() else { continue };
            let node =
                (redis::from_redis_value_ref(host).unwrap_or_default(), redis::from_redis_value_ref(port)?);
            let nodes = if index == 0 { &mut self.primaries } else { &mut self.replicas };
            let known = nodes.iter().position(|known| *known == node).unwrap_or(nodes.len());
            nodes.extend((known == nodes.len()).then_some(node));
            if index == 0 {
                let [first, last] = [&range[0], &range[1]].map(redis::from_redis_value_ref::<u16>);
                self.owners.extend((first?..=last?).filter_map(Slot::new).map(|slot| (slot, known)));
            }
        }
        Ok(())
    }

    /// How many of the keys belong to each primary.
    pub fn spread(&self, keys: &[String]) -> Vec<usize> {
        let mut counts = vec![0; self.primaries.len()];
        keys.iter()
            .filter_map(|key| self.owners.get(&Slot::for_key(key)))
            .for_each(|&owner| counts[owner] += 1);
        counts
    }
}
