//! Earlier releases beside today's build. `make test-upgrade` runs these, which need the git history.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use crate::prelude::*;
use crate::support::server::module;
use crate::topology::{catch_up, cluster, follow};

const RELEASE_0_1: &str = "a9af672";
const RELEASE_0_2: &str = "d180fc1";

/// Calls that a 0.2.0 replica must follow, in either format. Each row starts on the keys that the rows before it left.
/// Every write command needs a call here or in [`NEW_FEATURES`]. The loading of chunks is in [`write_everything`].
pub const OLD_FEATURES: &[&str] = &[
    "BF.RESERVE reserved 0.01 2; BF.ADD reserved a; BF.MADD reserved b c d e",
    "BF.ADD added a; BF.INSERT inserted CAPACITY 50 ERROR 0.001 EXPANSION 4 ITEMS a b; BF.BULKADD bulk WIDTH 1 abc",
    "BF.INSERT refused CAPACITY 2 NONSCALING ITEMS a b c d; BF.RESERVE large 0.01 100000; BF.BULKADD large LINES a",
    "COPY reserved cleared; BF.CLEAR cleared; BF.ADD cleared e",
    "CF.RESERVE cf 4; CF.ADD cf a; CF.ADDNX cf b; CF.INSERT cf ITEMS a c d e f g; CF.INSERTNX cf ITEMS a h",
    "CF.DEL cf a; CF.MDEL cf c d; CF.BULKDEL cf WIDTH 1 ef; CF.COMPACT cf",
    "CF.ADD cf-added a; CF.BULKADD cf-bulk WIDTH 1 abc; CF.INSERT cf-full CAPACITY 4 EXPANSION 0 ITEMS a b c d e f g",
    "COPY cf cf-cleared; CF.CLEAR cf-cleared; CF.ADD cf-cleared e",
    "BF.RECORD added token START; BF.ADD added b; CF.RECORD added token STOP",
    "CMS.INITBYDIM cms 20 3; CMS.INCRBY cms a 3 b 4; CMS.INITBYPROB cms-other 0.1 0.1; CMS.INCRBY cms-other c 1",
    "CMS.INITBYDIM cms-usual 20 3 CELL_SIZE 4; CMS.INITBYPROB cms-likely 0.1 0.1 CELL_SIZE 4",
    "COPY cms cms-merged; CMS.MERGE cms-merged 2 cms cms-merged WEIGHTS 2 3",
    "TOPK.RESERVE topk 2; TOPK.ADD topk a b c a; TOPK.RESERVE topk-tight 2 2 2 0.9",
    "TOPK.INCRBY topk-tight a 20 b 30 c 900 d 50 e 100000; TOPK.ADD topk-tight a b c d e f g h",
    "TDIGEST.CREATE td COMPRESSION 10; TDIGEST.ADD td 1 5 2.5 80; TDIGEST.MERGE td-merged 1 td; TDIGEST.ADD td-merged 7",
    "COPY td td-reset; TDIGEST.RESET td-reset; TDIGEST.ADD td-reset 3; TDIGEST.MERGE td 2 td-reset td-merged",
    "COPY td td-replaced; TDIGEST.MERGE td-replaced 1 td-reset COMPRESSION 50 OVERRIDE",
];

/// The same for calls that need the native format.
pub const OLD_NATIVE_FEATURES: &[&str] = &[
    "BF.INSERT left CAPACITY 99 SEED 1 ITEMS a; BF.INSERT right CAPACITY 99 SEED 1 ITEMS b; BF.MERGE union left right",
    "BF.RESERVE window 0.01 99 SEED 1 WINDOW 9999; BF.ADD window a; BF.ADVANCE window 1",
    "BF.INSERT window-2 ERROR 0.01 CAPACITY 99 SEED 1 WINDOW 9999 ITEMS b; BF.MERGE window-union window window-2",
    "BF.MERGEAT 1 window window-2; COPY window window-cleared; BF.CLEAR window-cleared; BF.ADD window-cleared c",
    "BF.INSERT generations ERROR 1e-13 WINDOW 9999 ITEMS a; BF.APPLY window TIME 1 ITEMS d",
    "BF.INSERT window NORENEW ITEMS a z; BF.INSERT window NORENEW ITEMS a",
    "CF.RESERVE cf-seeded 100 ERROR 0.001 SEED 1; CF.INSERT cf-seeded ITEMS a a a b",
];

/// Calls that use something which 0.2.0 lacks. **Add a row for each new command, option or stored form.**
///
/// A row is calls between semicolons, and starts with no keys. A 0.2.0 replica must stop on it. A replica only
/// logs and skips a command that it does not know, or one with a wrong arity. So such a write has to be
/// replicated as a command that 0.2.0 knows and then refuses.
const NEW_FEATURES: &[&str] = &[
    "BF.BULKADD f WINDOW 9999 NORENEW WIDTH 1 aa",
    "CMS.INITBYDIM f 10 2 CELL_SIZE 1",
    "CMS.INITBYPROB f 0.1 0.1 CELL_SIZE 8",
    "CMS.INITBYDIM f 10 2; CMS.INCRBY f a 2 a -1",
    "CF.RESERVE f 100 DISTINCT",
    "CF.INSERT f DISTINCT ITEMS a a",
    "CF.BULKADD f DISTINCT WIDTH 1 aa",
    "BF.BULKADD f LENGTHS \x01\0\0\0 a",
    "CF.ADD f a; CF.BULKDEL f LENGTHS \x01\0\0\0 a",
];

fn release(commit: &str) -> PathBuf {
    static ONE_BUILD_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_BUILD_AT_A_TIME.lock();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/release.sh");
    let output = Command::new(script).arg(commit).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "scripts/release.sh {commit} failed");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

/// Unlike `topology::node`, it does not panic on an error from its primary, as a server by default does not.
fn server(module: PathBuf, config: &str, load_arguments: &str) -> Server {
    let mut server =
        Server::new(&format!("repl-diskless-sync-delay 0\n{config}"), load_arguments).with_port();
    server.module = module;
    server.started()
}

/// A primary of today's build, whose AOF records what it replicates, and a 0.2.0 replica of it.
fn with_old_replica(format: &str) -> (Server, Server) {
    let primary =
        server(module(), "appendonly yes\nappendfsync always\nauto-aof-rewrite-percentage 0", format);
    let replica = server(release(RELEASE_0_2), "", "");
    follow(&replica, &primary);
    (primary, replica)
}

fn stream(primary: &Server) -> Vec<Vec<Vec<u8>>> {
    let name = if at_least(7, 0) { "appendonlydir/appendonly.aof.1.incr.aof" } else { "appendonly.aof" };
    let (mut file, mut parser) = (std::fs::File::open(primary.path(name)).unwrap(), redis::Parser::new());
    std::iter::from_fn(|| Some(redis::from_redis_value(parser.parse_value(&mut file).ok()?).unwrap()))
        .collect()
}

/// The arity and the flags of each command that a server has.
fn commands(server: &Server) -> BTreeMap<String, (i64, Vec<String>)> {
    let read = |row: Vec<Value>| {
        let (name, arity, flags): (String, _, _) =
            redis::from_redis_value(Value::Array(row[..3].into())).unwrap();
        (name.to_uppercase(), (arity, flags))
    };
    server.client().get::<Vec<Vec<Value>>>("COMMAND").into_iter().map(read).collect()
}

/// Checks that a server with these commands would run all that the primary has sent, and skip nothing.
fn assert_nothing_is_skipped(primary: &Server, known: &BTreeMap<String, (i64, Vec<String>)>) {
    let stream = stream(primary);
    assert!(!stream.is_empty());
    for words in stream {
        let (name, count) = (String::from_utf8_lossy(&words[0]).to_uppercase(), words.len() as i64);
        let (arity, _) =
            known.get(&name).unwrap_or_else(|| panic!("0.2.0 would skip {name}, which it lacks"));
        assert!(count == *arity || *arity < 0 && count >= -arity, "0.2.0 would skip {name} of {count} words");
    }
}

/// Runs calls between semicolons. An error within an array, as from a full filter, is allowed.
pub fn run(client: &mut Client, calls: &str) {
    for line in calls.split(';') {
        assert_eq!(error_text(&client.reply(line, None::<u8>)), None, "{line}");
    }
}

fn write_everything(primary: &Server, is_native: bool) {
    let mut client = primary.client();
    OLD_FEATURES.iter().for_each(|calls| run(&mut client, calls));
    // Enough values to compress the t-digest, and to leave some waiting.
    client.with::<()>("TDIGEST.ADD td", (0..170).map(|n| n * n % 211).collect::<Vec<_>>());
    if is_native {
        OLD_NATIVE_FEATURES.iter().for_each(|calls| run(&mut client, calls));
        let has_sent = |word: &[u8]| stream(primary).iter().flatten().any(|it| it.eq_ignore_ascii_case(word));
        // The call grows until a slice ends during it.
        let mut sizes = (0..7).map(|doublings| 500_000u32 << doublings);
        while !has_sent(b"RENEW") {
            let data: Vec<u8> =
                (0..sizes.next().expect("no call was renewed")).flat_map(u32::to_le_bytes).collect();
            client.run("DEL brief");
            client.with::<u64>("BF.BULKADD brief CAPACITY 1000000 WINDOW 1 COUNT WIDTH 4", data);
        }
        wait_until("the window has expired", || client.get::<u64>("BF.CARD brief") == 0);
        wait_until("the window has moved on", || has_sent(b"BF.ADVANCE"));
    }
    for key in client.get::<Vec<String>>("KEYS *") {
        let payload: Vec<u8> = client.with("DUMP", &key);
        client.with::<()>(&format!("RESTORE {key}-restored 0"), payload);
        client.family = match family(&mut client, &key) {
            "BF" => Family::Bf,
            "CF" => Family::Cf,
            _ => continue,
        };
        let dump = client.scan_dump(&key);
        client.load_chunks(&format!("{key}-loaded"), &dump);
    }
}

fn family(client: &mut Client, key: &str) -> &'static str {
    let mut families = ["BF", "CF", "CMS", "TOPK", "TDIGEST"].into_iter();
    families.find(|family| error_text(&client.reply(&format!("{family}.INFO"), key)).is_none()).unwrap()
}

/// The replies to some questions about every key.
fn answers(server: &Server) -> BTreeMap<String, Value> {
    let (mut client, mut answers) = (server.client(), BTreeMap::new());
    for key in client.get::<Vec<String>>("KEYS *") {
        let questions = match family(&mut client, &key) {
            "BF" => "BF.MEXISTS # a b c d e f g h; BF.CARD #; BF.INFO # FILTERS",
            "CF" => "CF.MEXISTS # a b c d e f g h; CF.COUNT # a; CF.DEBUG #",
            "CMS" => "CMS.QUERY # a b c d; CMS.INFO #",
            "TOPK" => "TOPK.LIST # WITHCOUNT; TOPK.COUNT # a b c d e f g h; TOPK.INFO #",
            _ => {
                "TDIGEST.QUANTILE # 0 0.1 0.5 0.9 1; TDIGEST.RANK # 2 6 50 999; TDIGEST.TRIMMED_MEAN # 0.1 0.9"
            }
        };
        for line in questions.replace('#', &key).split("; ") {
            answers.insert(line.into(), client.get(line));
        }
    }
    answers
}

#[test]
#[ignore = "needs the git history"]
fn a_replica_of_0_2_0_follows_every_write_command() {
    let mut untried: Option<BTreeSet<String>> = None;
    for format in FORMATS {
        let (primary, replica) = with_old_replica(format);
        write_everything(&primary, format == FORMATS[0]);
        catch_up(&replica, &primary);
        assert_nothing_is_skipped(&primary, &commands(&replica));
        assert_eq!(replica.client().stat::<u64>("unexpected_error_replies"), 0);
        assert_eq!(primary.client().stat::<u64>("sync_full"), 1);
        assert_eq!(answers(&replica), answers(&primary));

        let late = server(release(RELEASE_0_2), "", "");
        follow(&late, &primary);
        assert_eq!(answers(&late), answers(&primary), "after a full sync");

        // Only a module's commands have a dot.
        let is_our_write =
            |name: &str, flags: &[String]| name.contains('.') && flags.contains(&"write".into());
        let writes = commands(&primary).into_iter().filter(|(name, (_, flags))| is_our_write(name, flags));
        let called = primary.client().get::<String>("INFO commandstats").to_uppercase();
        let untried = untried.get_or_insert_with(|| writes.map(|(name, _)| name).collect());
        assert!(format != FORMATS[0] || untried.contains("BF.ADD"));
        untried.retain(|name| !called.contains(&format!("CMDSTAT_{name}:")));
    }
    let mut untried = untried.unwrap();
    for call in NEW_FEATURES.iter().flat_map(|calls| calls.split(';')) {
        untried.remove(&call.split_whitespace().next().unwrap().to_uppercase());
    }
    assert!(untried.is_empty(), "{untried:?} need a row in OLD_FEATURES or NEW_FEATURES");
}

fn assert_stops(primary: &Server, replica: &mut Server, calls: &str) {
    let known = commands(replica);
    run(&mut primary.client(), calls);
    assert_nothing_is_skipped(primary, &known);
    wait_until(&format!("the 0.2.0 replica stops on {calls}"), || replica.exit_status().is_some());
    assert_contains(replica.log(), "stopping, because a write from the primary or the AOF failed");
}

#[test]
#[ignore = "needs the git history"]
fn a_replica_of_0_2_0_stops_on_a_write_that_it_cannot_make() {
    // On the replica this key is a string, so the add fails there.
    let (primary, mut replica) = with_old_replica("");
    primary.client().run("CMS.INITBYDIM taken 10 2");
    catch_up(&replica, &primary);
    replica.client().run("CONFIG SET replica-read-only no; SET taken x");
    assert_stops(&primary, &mut replica, "CMS.INCRBY taken a 1");

    for calls in NEW_FEATURES {
        let (primary, mut replica) = with_old_replica("");
        assert_stops(&primary, &mut replica, calls);
        upgrade(&mut replica, &primary);
        assert_eq!(replica.client().digest(), primary.client().digest(), "{calls}");
    }
}

/// The keys share a slot, which the first node of a cluster has.
const FILTERS: [(&str, &str); 3] = [("plain", ""), ("reserved", "CAPACITY 99999"), ("window", "WINDOW 9999")];

/// Adds to the filters that are there, and creates others, with commands that every release has.
fn write(primary: &Server, stage: &str) {
    let (mut client, members) = (primary.client(), items(stage, 0..5000));
    for (name, options) in FILTERS {
        for key in [format!("{{b}}{name}"), format!("{{b}}{name}-{stage}")] {
            client.with::<()>(&format!("BF.INSERT {key} {options} ITEMS"), &members);
        }
    }
    // From 0.2.0 on this is replicated as BF.MERGEAT.
    client.run(&format!("BF.MERGE {{b}}merged-{stage} {{b}}window-{stage}"));
}

/// How many of the items that [`write`] added in these stages a server calls absent.
fn missing(server: &Server, stages: &[&str]) -> usize {
    let (mut client, mut missing) = (server.client(), 0);
    // A cluster's replica needs this, and any other server refuses it.
    client.reply("READONLY", None::<u8>);
    for stage in stages {
        let keys = FILTERS.iter().flat_map(|(name, _)| [name.to_string(), format!("{name}-{stage}")]);
        for key in keys.chain([format!("merged-{stage}")]) {
            missing += 5000 - client.present(&format!("{{b}}{key}"), &items(stage, 0..5000));
        }
    }
    missing
}

fn shut_down(server: &mut Server) {
    // A replica refuses to stop while it writes its first AOF.
    server.client().wait_for_children();
    let reply = server.client().try_reply("SHUTDOWN", "SAVE");
    assert!(reply.is_err(), "{reply:?}");
    wait_until("the server has stopped", || server.exit_status().is_some());
}

/// Starts a stopped server with today's module, as a replica.
fn upgrade(server: &mut Server, primary: &Server) {
    server.module = module();
    if !server.config.contains("cluster-enabled") {
        server.config += &format!("\nreplicaof 127.0.0.1 {}", primary.port);
    }
    server.launch();
    wait_until("it is a replica", || server.client().stat::<String>("role") == "slave");
    catch_up(server, primary);
}

/// The steps of "Upgrading" in docs/operations.md.
fn upgrade_by_the_manual(primary: &mut Server, replica: &mut Server, promote: impl FnOnce(&Server)) {
    write(primary, "before");
    catch_up(replica, primary);
    shut_down(replica);
    write(primary, "during");
    upgrade(replica, primary);
    write(primary, "mixed");

    primary.client().run("CLIENT PAUSE 600000 WRITE");
    catch_up(replica, primary);
    shut_down(primary);
    promote(replica);
    write(replica, "promoted");

    upgrade(primary, replica);
    write(replica, "after");
    catch_up(primary, replica);
    for server in [&primary, &replica] {
        assert_eq!(missing(server, &["before", "during", "mixed", "promoted", "after"]), 0);
        assert_eq!(server.client().stat::<u64>("unexpected_error_replies"), 0);
    }
    assert_eq!(primary.client().digest(), replica.client().digest());
}

fn old_pair(commit: &str, config: &str) -> [Server; 2] {
    let [primary, replica] = [(); 2].map(|()| server(release(commit), config, ""));
    follow(&replica, &primary);
    [primary, replica]
}

#[test]
#[ignore = "needs the git history"]
fn the_manuals_steps_lose_nothing() {
    for commit in [RELEASE_0_1, RELEASE_0_2] {
        for config in ["", "appendonly yes"] {
            let [mut primary, mut replica] = old_pair(commit, config);
            upgrade_by_the_manual(&mut primary, &mut replica, |heir| heir.client().run("REPLICAOF NO ONE"));
        }
    }
}

#[test]
#[ignore = "needs the git history"]
fn the_manuals_steps_lose_nothing_in_a_cluster() {
    let is_up = |node: &Server| node.client().get::<String>("CLUSTER INFO").contains("cluster_state:ok");
    for commit in [RELEASE_0_1, RELEASE_0_2] {
        let (old, mut nodes) = (release(commit), cluster(4));
        // No node fails over by itself, however long a restart takes.
        for node in &mut nodes {
            node.config += "\ncluster-node-timeout 60000";
            node.client().run("CONFIG SET cluster-node-timeout 60000");
        }
        let [primary, _, _, replica] = &mut nodes[..] else { unreachable!() };
        for node in [&mut *primary, &mut *replica] {
            node.module = old.clone();
            node.restart();
        }
        wait_until("the cluster is up", || is_up(primary) && is_up(replica));
        catch_up(replica, primary);
        upgrade_by_the_manual(primary, replica, |heir| {
            wait_until("the replica has taken over", || {
                // This is an error once it has.
                heir.client().reply("CLUSTER FAILOVER", "FORCE");
                std::thread::sleep(std::time::Duration::from_millis(500));
                heir.client().stat::<String>("role") == "master" && is_up(heir)
            });
        });
    }
}

/// Upgrades the replica, swaps the roles with FAILOVER, writes, and only then upgrades the old primary.
fn upgrade_with_failover(commit: &str) -> [Server; 2] {
    let [mut primary, mut replica] = old_pair(commit, "");
    write(&primary, "before");
    shut_down(&mut replica);
    upgrade(&mut replica, &primary);
    primary.client().run("FAILOVER");
    wait_until("the roles are swapped", || {
        replica.client().stat::<String>("role") == "master"
            && primary.client().stat::<String>("master_failover_state") == "no-failover"
    });
    // This is replicated as BF.MERGEAT, which 0.1.0 does not know.
    replica.client().run("BF.MERGE {b}late {b}window-before");
    catch_up(&primary, &replica);
    shut_down(&mut primary);
    upgrade(&mut primary, &replica);
    [primary, replica]
}

#[test]
#[ignore = "needs the git history"]
fn failover_is_safe_from_0_2_0() {
    let [old, new] = upgrade_with_failover(RELEASE_0_2);
    assert_eq!(old.client().present("{b}late", &items("before", 0..5000)), 5000);
    assert_eq!(old.client().digest(), new.client().digest());
}

#[test]
#[ignore = "needs the git history"]
fn a_0_1_0_server_that_followed_a_newer_one_is_mended_by_starting_without_its_files() {
    let [mut old, new] = upgrade_with_failover(RELEASE_0_1);
    assert_eq!(
        old.client().present("{b}late", &items("before", 0..5000)),
        0,
        "the manual's warning is out of date"
    );
    shut_down(&mut old);
    std::fs::remove_file(old.path("dump.rdb")).unwrap();
    upgrade(&mut old, &new);
    assert_eq!(old.client().present("{b}late", &items("before", 0..5000)), 5000);
    assert_eq!(old.client().digest(), new.client().digest());
}
