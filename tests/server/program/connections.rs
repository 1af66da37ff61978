//! URLs, TLS, Sentinels, and servers that are away for a while.

use std::io::Write;
use std::process::{Command, Stdio};

use super::{User, finish, list};
use crate::prelude::*;
use crate::topology::{cluster, follow, node};

/// Runs `add`, and calls `meanwhile` when half of the list is in.
fn add_through(user: &User, primary: &Server, meanwhile: impl FnOnce()) {
    let (text, mut client) = (list("phone", 0..400_000), primary.client());
    let mut child = user.write("a", &text).spawn("add f --deletable --error 1e-9");
    let (mut input, (first, second)) = (child.stdin.take().unwrap(), text.split_at(text.len() / 2));
    input.write_all(first.as_bytes()).unwrap();
    wait_until("the load is under way", || client.get::<u8>("CF.EXISTS f phone:100000") == 1);
    meanwhile();
    let _ = input.write_all(second.as_bytes());
    drop(input);
    finish(child).unwrap();
}

fn assert_has_all(primary: &Server) {
    assert_eq!(primary.client().get::<(u64,)>("CF.INFO f ITEMS").0, 400_000);
}

#[test]
fn a_load_follows_a_failover_to_the_new_primary() {
    let (primary, replica) = (node("", ""), node("", ""));
    follow(&replica, &primary);
    add_through(&User::of(&primary), &primary, || primary.client().run("FAILOVER"));
    assert_has_all(&replica);
    User::of(&primary).fails("add g", "READONLY");
}

#[test]
fn a_sentinel_is_followed_through_a_failover() {
    let (primary, replica) = (node("", ""), node("", ""));
    follow(&replica, &primary);
    let mut sentinel = Server::new("", "").with_port();
    let config = format!(
        "bind 127.0.0.1\nport {}\nunixsocket {:?}\nsentinel monitor main 127.0.0.1 {} 1\n",
        sentinel.port,
        sentinel.path("socket"),
        primary.port
    );
    std::fs::write(sentinel.path("redis.conf"), config).unwrap();
    sentinel.flags = &["--sentinel"];
    sentinel.try_launch_as_configured().unwrap();
    let (user, mut asked) = (User::of(&sentinel), sentinel.client());
    add_through(&user, &primary, || {
        wait_until("the failover starts", || asked.reply("SENTINEL FAILOVER", "main") == Value::Okay);
        wait_until("the replica is promoted", || replica.client().stat::<String>("role") == "master");
    });
    assert_has_all(&replica);
    user.fails(
        &format!("list --url redis://127.0.0.1:{}?service=typo", sentinel.port),
        r#"watches ["main"]"#,
    );
}

#[test]
fn a_busy_server_is_waited_for() {
    let (server, mut client) = start_with("lua-time-limit 10", "");
    let script = "local function now() local t = redis.call('TIME') return t[1] + t[2] / 1e6 end \
        local start = now() while now() < start + 1 do end";
    std::thread::scope(|scope| {
        let mut other = server.client();
        scope.spawn(move || other.with::<()>("EVAL", (script, 0)));
        wait_until("the server is busy", || !client.is_ready());
        User::of(&server).pipe("add f", b"a").unwrap();
    });
}

#[test]
fn tls_is_used_and_checked_and_never_left_out_in_silence() {
    let (mut server, port) = (Server::new("", ""), Server::new("", "").with_port().port);
    let key = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    for line in [
        format!("{key} -subj /CN=ca -keyout ca.key -out ca.pem"),
        format!(
            "{key} -subj /CN=node -keyout node.key -out node.pem -CA ca.pem -CAkey ca.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        ),
    ] {
        let made =
            Command::new("openssl").args(line.split(' ')).current_dir(server.path("")).output().unwrap();
        assert!(made.status.success(), "{made:?}");
    }
    let [ca, pem, key] =
        ["ca.pem", "node.pem", "node.key"].map(|name| server.path(name).display().to_string());
    server.config =
        format!("tls-port {port}\ntls-ca-cert-file {ca}\ntls-cert-file {pem}\ntls-key-file {key}\n");
    if let Err(log) = server.try_launch() {
        return assert_contains(log, "tls-port");
    }
    let (user, own) = (User::of(&server), format!("127.0.0.1:{port}?ssl_certfile={pem}&ssl_keyfile={key}"));
    user.pipe(&format!("add f --url rediss://{own}&ssl_ca_certs={ca}"), b"a").unwrap();
    assert_contains(user.output(&format!("list --url rediss://{own}&ssl_cert_reqs=none")), "plain");
    user.fails(&format!("list --url rediss://{own}"), "certificate");
    user.fails(
        &format!("list --url redis://127.0.0.1:{port}?ssl_ca_certs={ca}"),
        "would connect in plain text",
    );
}

#[test]
fn a_login_without_a_colon_is_a_password_and_a_refused_ping_is_named_at_once() {
    let nodes = cluster(3);
    nodes.iter().for_each(|node| node.client().run("ACL SETUSER default -ping >se@same"));
    let line = format!("add f --url redis://se%40same@127.0.0.1:{}", nodes[0].port);
    assert_contains(User::alone().pipe(&line, b"a").unwrap_err().to_lowercase(), "'ping'");
}

#[test]
fn nohup_protects_a_load() {
    let (server, mut client) = start();
    let mut command = Command::new("nohup");
    command.args([env!("CARGO_BIN_EXE_bloomline"), "add", "f", "--url", &server.url(2)]);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(list("", 0..200_000).as_bytes()).unwrap();
    wait_until("the load is under way", || client.get::<bool>("EXISTS f"));
    Command::new("sh").args(["-c", "kill -HUP $0", &child.id().to_string()]).status().unwrap();
    assert_contains(finish(child).unwrap().summary, "200000 items");
}
