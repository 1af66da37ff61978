//! A connection that breaks during a write, while a second writer changes the set's count.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::{User, list};
use crate::prelude::*;

/// Passes connections on to the server, and cuts the first that sends `word`. If `runs`, the server still gets that
/// command. `meanwhile` is sent to it before the program hears of the cut.
fn cutting_proxy(server: &Server, word: &'static [u8], runs: bool, meanwhile: String) -> PathBuf {
    let (path, target) = (server.path("proxy"), server.path("socket"));
    let (listener, other) = (UnixListener::bind(&path).unwrap(), Arc::new(Mutex::new(Some(server.client()))));
    std::thread::spawn(move || {
        for mut program in listener.incoming().map(Result::unwrap) {
            let (mut server, other, meanwhile) =
                (UnixStream::connect(&target).unwrap(), other.clone(), meanwhile.clone());
            let (mut from, mut to) = (server.try_clone().unwrap(), program.try_clone().unwrap());
            std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            std::thread::spawn(move || {
                let mut bytes = vec![0; 1 << 16];
                while let Ok(len @ 1..) = program.read(&mut bytes) {
                    let is_the_call = memchr::memmem::find(&bytes[..len], word).is_some();
                    let Some(mut other) = other.lock().unwrap().take_if(|_| is_the_call) else {
                        server.write_all(&bytes[..len]).unwrap();
                        continue;
                    };
                    if runs {
                        let call = redis::parse_redis_value(&bytes[..len]).unwrap();
                        other.with::<()>("", redis::from_redis_value::<Vec<Vec<u8>>>(call).unwrap());
                    }
                    other.run(&meanwhile);
                    return program.shutdown(Shutdown::Both).unwrap();
                }
            });
        }
    });
    path
}

#[test]
fn a_call_whose_reply_is_lost_counts_once() {
    let others = |prefix| items(prefix, 0..100).join(" ");
    // Each second writer leaves the count where the other outcome would.
    for (line, word, runs, meanwhile, copies) in [
        ("add", &b"BULKADD"[..], false, format!("CF.INSERT f ITEMS {}", others("new")), 3),
        ("add", b"BULKADD", true, format!("CF.MDEL f {}", others("old")), 3),
        ("remove", b"BULKDEL", false, format!("CF.MDEL f {}", others("old")), 1),
        ("remove", b"BULKDEL", true, format!("CF.INSERT f ITEMS {}", others("new")), 1),
    ] {
        let (server, mut client) = start();
        let user = User::of(&server);
        user.write("a", list("a", 0..100))
            .write("old", list("old", 0..100))
            .run("add f a a old --deletable --error 1e-9");
        user.run(&format!(
            "{line} f a --url unix://{}",
            cutting_proxy(&server, word, runs, meanwhile).display()
        ));
        assert!(
            items("a", 0..100).iter().all(|item| client.with::<u8>("CF.COUNT f", item) == copies),
            "{line} {runs}"
        );
    }
}

#[test]
fn a_swap_whose_reply_is_lost_is_finished() {
    for runs in [false, true] {
        let (server, mut client) = start();
        let user = User::of(&server);
        user.write("a", list("a", 0..100)).write("b", list("b", 0..100)).run("add f a --error 1e-9");
        let proxy = cutting_proxy(&server, b"first_pages", runs, "BF.ADD f late".into());
        user.run(&format!("add f b --replace --url unix://{}", proxy.display()));
        assert_eq!(client.get::<[bool; 3]>("BF.MEXISTS f a:0 b:0 late"), [false, true, true]);
    }
}
