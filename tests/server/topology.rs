//! Replicas and clusters, for the tests that need them.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use crate::prelude::*;

/// A server that other servers can follow at once.
pub fn node(config: &str, load_arguments: &str) -> Server {
    let strict = if at_least(7, 0) { "propagation-error-behavior panic" } else { "" };
    Server::new(&format!("repl-diskless-sync-delay 0\n{strict}\n{config}"), load_arguments)
        .with_port()
        .started()
}

pub fn follow(replica: &Server, primary: &Server) {
    replica.client().run(&format!("REPLICAOF 127.0.0.1 {}", primary.port));
    catch_up(replica, primary);
}

pub fn catch_up(replica: &Server, primary: &Server) {
    let (mut replica, mut primary) = (replica.client(), primary.client());
    wait_until("the replica has caught up", || {
        replica.stat::<String>("master_link_status") == "up"
            && replica.stat::<u64>("slave_repl_offset") == primary.stat::<u64>("master_repl_offset")
    });
}

#[track_caller]
pub fn assert_same(replica: &Server, primary: &Server) {
    catch_up(replica, primary);
    assert_eq!(replica.client().digest(), primary.client().digest());
    assert_eq!(replica.client().stat::<u64>("unexpected_error_replies"), 0);
}

/// Restarts a server as the replica of a primary that never answers. A replica moves no window on by
/// itself, so it shows just what its files hold.
pub fn restart_frozen(server: &mut Server) -> (Client, TcpListener) {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    server.config += &format!("\nreplicaof 127.0.0.1 {}", silent.local_addr().unwrap().port());
    server.kill();
    server.launch();
    (server.client(), silent)
}

/// The link on which a test plays a primary.
pub struct MockPrimary(TcpStream);

impl MockPrimary {
    /// Gives `replica` a full sync with the RDB file `file`.
    pub fn lead(replica: &Server, file: &[u8]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        replica.client().run(&format!("REPLICAOF 127.0.0.1 {}", listener.local_addr().unwrap().port()));
        let mut link = listener.accept().unwrap().0;
        for line in BufReader::new(link.try_clone().unwrap()).lines() {
            match line.unwrap().as_str() {
                "PING" => link.write_all(b"+PONG\r\n").unwrap(),
                "REPLCONF" => link.write_all(b"+OK\r\n").unwrap(),
                "PSYNC" => break,
                _ => {}
            }
        }
        write!(link, "+FULLRESYNC {} 0\r\n${}\r\n", "a".repeat(40), file.len()).unwrap();
        link.write_all(file).unwrap();
        Self(link)
    }

    /// `stream` is commands in RESP.
    pub fn send(&mut self, stream: &[u8]) {
        self.0.write_all(stream).unwrap();
    }
}

/// Plays a primary: a full sync with the RDB file `file`, then `stream`, which is commands in RESP.
/// Promotes the replica once it has run them all.
pub fn follow_mock(replica: &Server, file: &[u8], stream: &[u8]) -> Client {
    let (mut client, mut primary) = (replica.client(), MockPrimary::lead(replica, file));
    primary.send(stream);
    primary.send(&redis::cmd("SET").arg("done").arg(1).get_packed_command());
    wait_until("the replica has it all", || client.reply("EXISTS", "done") == Value::Int(1));
    assert_eq!(client.stat::<u64>("unexpected_error_replies"), 0);
    client.run("REPLICAOF NO ONE; DEL done");
    client
}

/// Three primaries with a third of the slots each, then a replica of each if `size` is six.
pub fn cluster(size: usize) -> Vec<Server> {
    cluster_with(size, "")
}

/// [`cluster`], with more lines of redis.conf for each node.
pub fn cluster_with(size: usize, config: &str) -> Vec<Server> {
    let config = format!(
        "cluster-enabled yes\ncluster-node-timeout 3000\n\
        cluster-replica-validity-factor 0\nrepl-ping-replica-period 1\n{config}"
    );
    let nodes: Vec<_> = (0..size).map(|_| node(&config, "")).collect();
    for (index, node) in nodes.iter().enumerate() {
        node.client().run(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
        if index < 3 {
            node.client().with::<()>(
                "CLUSTER ADDSLOTS",
                (16384 * index / 3..16384 * (index + 1) / 3).collect::<Vec<_>>(),
            );
        }
        for earlier in &nodes[..index] {
            node.client().run(&format!("CLUSTER MEET 127.0.0.1 {}", earlier.port));
        }
    }
    let all_see = |part: &str, times| {
        nodes.iter().all(|node| {
            node.client().get::<String>("CLUSTER NODES").matches(part).count() == times
                && node.client().get::<String>("CLUSTER INFO").contains("cluster_state:ok")
        })
    };
    wait_until("the nodes have met", || all_see("master", size));
    for (replica, primary) in nodes[3..].iter().zip(&nodes) {
        replica.client().run(&format!("CLUSTER REPLICATE {}", id(primary)));
        catch_up(replica, primary);
    }
    wait_until("the replicas are known", || all_see("slave", size - 3));
    nodes
}

pub fn id(node: &Server) -> String {
    node.client().get("CLUSTER MYID")
}
