//! Every command, well formed and not, where the server handles commands in unusual ways: on I/O threads, and
//! while a slot migrates. The commands and their syntax come from the loaded module.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;
use redis::{FromRedisValue, from_redis_value_ref};

use crate::host::aof::command;
use crate::prelude::*;
use crate::topology::{catch_up, cluster_with, follow, id, node};

const THREADED: &str = "io-threads 2\nio-threads-do-reads yes\nappendonly yes";
/// Redis 6.2 and 7 use their threads only while several clients wait.
const CLIENTS: usize = 8;
const BURST: usize = 1000;
/// The first node of a cluster starts with both of these hash tags. The first is in [`SLOT`].
const TAGS: [&str; 2] = ["{b}", "{f}"];
const SLOT: u16 = 3300;
const BAD_WORDS: [&str; 7] = ["", "-1", "0", "9", "junk", "9223372036854775807", "{a}elsewhere"];

/// A command's name and arguments.
type Call = (String, Vec<String>);
/// An argument, as COMMAND DOCS describes it.
type Part = HashMap<String, Value>;

fn field<T: FromRedisValue + Default>(part: &Part, name: &str) -> T {
    part.get(name).map(|value| from_redis_value_ref(value).unwrap()).unwrap_or_default()
}

/// Makes up the arguments of one call.
struct Writer<'a> {
    random: &'a mut Rng,
    /// What the names of its keys start with.
    prefix: String,
    words: Vec<String>,
}

impl Writer<'_> {
    fn value(&mut self, kind: &str) {
        let choices: &[&str] = match kind {
            "key" => &["0", "1"],
            "integer" => &["1", "1", "2", "100"],
            "double" => &["0.01", "0.5", "0.9"],
            _ => &["x", "y", "z", "ITEMS"],
        };
        let prefix = if kind == "key" { &self.prefix } else { "" };
        self.words.push(format!("{prefix}{}", self.random.choice(choices).unwrap()));
    }

    fn parts(&mut self, parts: &[Part]) {
        for part in parts {
            let has = |flag: &str| field::<Vec<String>>(part, "flags").iter().any(|it| it == flag);
            if has("optional") && self.random.u8(..3) > 0 {
                continue;
            }
            self.words.extend(field::<Option<String>>(part, "token"));
            let inner: Vec<Part> = field(part, "arguments");
            for _ in 0..if has("multiple") { self.random.u8(1..=2) } else { 1 } {
                match &field::<String>(part, "type")[..] {
                    "pure-token" => {}
                    "block" => self.parts(&inner),
                    "oneof" => {
                        let at = self.random.usize(..inner.len());
                        self.parts(&inner[at..=at]);
                    }
                    kind => self.value(kind),
                }
            }
        }
    }

    /// Redis 6.2 has no COMMAND DOCS.
    fn guess(&mut self) {
        self.value("key");
        for _ in 0..self.random.u8(..4) {
            let kind = self.random.choice(["key", "integer", "integer", "double", "string"]).unwrap();
            self.value(kind);
        }
    }

    fn spoil(&mut self) {
        let (at, bad) = (self.random.usize(..=self.words.len()), self.random.choice(BAD_WORDS).unwrap());
        match self.random.u8(..3) {
            0 => self.words.truncate(at),
            1 if at < self.words.len() => self.words[at] = bad.into(),
            _ => self.words.insert(at, bad.into()),
        }
    }
}

struct Driver {
    commands: Vec<(String, Option<Vec<Part>>)>,
    clients: Vec<Client>,
    random: Rng,
    succeeded: BTreeSet<String>,
}

impl Driver {
    fn new(server: &Server) -> Self {
        let mut client = server.client();
        let all: Vec<Vec<Value>> = client.get("COMMAND");
        let names: BTreeSet<String> =
            all.iter().map(|info| from_redis_value_ref(&info[0]).unwrap()).collect();
        // None of the server's own commands has a dot in its name.
        let commands = names.into_iter().filter(|name| name.contains('.')).map(|name| {
            let docs = at_least(7, 0).then(|| client.with::<(String, Part)>("COMMAND DOCS", &name).1);
            (name, docs.map(|docs| field(&docs, "arguments")))
        });
        let clients = (0..CLIENTS).map(|_| server.client()).collect();
        Self { commands: commands.collect(), clients, random: Rng::with_seed(21), succeeded: BTreeSet::new() }
    }

    /// A call of one command, which is spoilt a third of the time. Now and then a DEL goes before it.
    fn push_call(&mut self, calls: &mut Vec<Call>, index: usize, tag: &str) {
        let (name, syntax) = &self.commands[index];
        let prefix = format!("{tag}{}", name.split('.').next().unwrap());
        if self.random.u8(..20) == 0 {
            calls.push(("DEL".into(), vec![format!("{prefix}{}", self.random.u8(..2))]));
        }
        let mut writer = Writer { random: &mut self.random, prefix, words: Vec::new() };
        match syntax {
            Some(parts) => writer.parts(parts),
            None => writer.guess(),
        }
        if writer.random.u8(..3) == 0 {
            writer.spoil();
        }
        calls.push((name.clone(), writer.words));
    }

    /// Has all clients send their lists at the same time.
    fn send(&mut self, lists: &[Vec<Call>]) {
        let pack = |(name, words): &Call| command(name, words).get_packed_command();
        let packed: Vec<Vec<u8>> = lists.iter().map(|calls| calls.iter().flat_map(pack).collect()).collect();
        for (client, bytes) in self.clients.iter_mut().zip(packed) {
            client.connection.send_packed_command(&bytes).unwrap();
        }
        for (client, calls) in self.clients.iter_mut().zip(lists) {
            for (name, words) in calls {
                match error_text(&client.connection.recv_response().expect("the server has died")) {
                    Some(error) => assert!(!error.contains("internal error"), "{name} {words:?}: {error}"),
                    None => _ = self.succeeded.insert(name.clone()),
                }
            }
        }
    }

    /// Each client sends every command once.
    fn round(&mut self) {
        let mut lists = vec![Vec::new(); CLIENTS];
        for (calls, tag) in lists.iter_mut().zip(TAGS.iter().cycle()) {
            self.random.shuffle(&mut self.commands);
            (0..self.commands.len()).for_each(|index| self.push_call(calls, index, tag));
        }
        self.send(&lists);
    }

    /// Half of the clients send one command many times while the others write, to bring out a race.
    fn burst(&mut self, index: usize) {
        let mut calls = Vec::new();
        (0..BURST).for_each(|_| self.push_call(&mut calls, index, TAGS[0]));
        let writes = vec![("INCR".into(), vec![format!("{}count", TAGS[0])]); BURST];
        self.send(&Vec::from_iter([writes, calls].into_iter().cycle().take(CLIENTS)));
    }

    fn run(&mut self) {
        if is_valkey() {
            self.clients[0].run("CONFIG SET io-threads-always-active yes");
        }
        (0..rounds(60, 3000)).for_each(|_| self.round());
        (0..self.commands.len()).for_each(|index| self.burst(index));
        wait_until("the I/O threads have had work", || {
            self.round();
            self.clients[0].stat::<u64>("io_threaded_reads_processed") > 0
        });
        // A chunk of a dump cannot be made up, and without the syntax neither can a keyword.
        let failed =
            Vec::from_iter(self.commands.iter().map(|it| &it.0).filter(|&it| !self.succeeded.contains(it)));
        let most = self.commands.len() / if at_least(7, 0) { 15 } else { 4 };
        assert!(self.commands.len() > 60 && failed.len() <= most, "never well formed: {failed:?}");
    }
}

/// Windows move on by themselves, so two digests may have to be taken again.
fn assert_copies_agree(replica: &Server, primary: &Server) {
    catch_up(replica, primary);
    wait_until("the copies agree", || replica.client().digest() == primary.client().digest());
    assert_eq!(replica.client().stat::<u64>("unexpected_error_replies"), 0);
    assert!(!replica.log().contains("skipped a write"));
}

#[test]
fn under_io_threads_with_an_aof_and_a_replica() {
    let (primary, replica) = (node(THREADED, ""), node("", ""));
    follow(&replica, &primary);
    Driver::new(&primary).run();
    assert_copies_agree(&replica, &primary);
    primary.client().run("DEBUG LOADAOF");
    assert_copies_agree(&replica, &primary);
}

#[test]
fn under_io_threads_in_a_cluster() {
    let nodes = cluster_with(4, &format!("{THREADED}\ncluster-node-timeout 60000"));
    Driver::new(&nodes[0]).run();
    assert_copies_agree(&nodes[3], &nodes[0]);
}

#[test]
fn during_an_atomic_slot_migration() {
    if !is_valkey() && !at_least(8, 4) {
        return;
    }
    // Valkey 9.1's I/O threads mix new writes into the snapshot, even with no module loaded.
    let config = if is_valkey() { "appendonly yes" } else { THREADED };
    let nodes = cluster_with(5, &format!("{config}\ncluster-node-timeout 60000"));
    let (mut source, mut target, mut driver) = (nodes[0].client(), nodes[1].client(), Driver::new(&nodes[0]));
    driver.round();
    // The delay for each key draws the snapshot out, so that many writes follow it.
    source.run("CMS.INITBYDIM {b}rounds 9 2; CONFIG SET rdb-key-save-delay 100000");
    match is_valkey() {
        true => source.run(&format!("CLUSTER MIGRATESLOTS SLOTSRANGE {SLOT} {SLOT} NODE {}", id(&nodes[1]))),
        false => target.run(&format!("CLUSTER MIGRATION IMPORT {SLOT} {SLOT}")),
    }
    let mut rounds = 0;
    wait_until("the slot has moved", || {
        driver.round();
        let refusal = error_text(&source.reply("CMS.INCRBY {b}rounds x", 1));
        rounds += u64::from(refusal.is_none());
        refusal.is_some_and(|error| error.starts_with("MOVED"))
    });
    assert!(rounds > 1, "the migration was over too soon");
    assert_eq!(target.get::<[u64; 1]>("CMS.QUERY {b}rounds x"), [rounds]);
    assert_copies_agree(&nodes[4], &nodes[1]);
}
