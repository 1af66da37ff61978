//! The Python client, by the wall clock.

use std::process::Command;

use crate::rig;
use crate::support::server::Server;

pub fn client() {
    let Some(module) = rig::peer() else { return println!("\nThe Python client's figures need PEER.") };
    let (ours, mut peer) = (Server::new("", "").with_port().started(), Server::new("", "").with_port());
    peer.module = module;
    peer.launch();
    println!("\nThe Python client, beside redis-py's methods on RedisBloom\n");
    let mut python = Command::new(std::env::var("PYTHON").expect("run this through make"));
    python.arg("clients/python/bench.py").args([ours.port, peer.port].map(|port| port.to_string()));
    assert!(python.env("PYTHONPATH", "clients/python/src").status().unwrap().success());
}
