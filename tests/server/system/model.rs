//! Seeded random commands against a real server, with exact sets as the model.

use std::collections::{HashMap, HashSet};

use crate::prelude::*;

const SCRIPT: &str = "local answers = {} for at, item in ipairs(ARGV) do \
    answers[at] = tonumber(redis.pcall('BF.ADD', KEYS[1], item)) or 'refused' end return answers";

/// Random commands, with a record of what each key must hold.
pub trait Model {
    const FAMILY: Family;
    /// The load argument for the capacity of a filter that an add creates.
    const INITIAL_SIZE: &str;

    fn new(seed: u64) -> Self;
    fn run(&mut self, client: &mut Client, steps: u64);
    fn check_all(&self, client: &mut Client);
}

/// Replaces a filter with a copy of itself, made by DUMP and RESTORE.
pub fn restore_in_place(client: &mut Client, key: &str) {
    let payload: Vec<u8> = client.with("DUMP", key);
    client.with::<()>("RESTORE", (key, 0, payload, "REPLACE"));
}

/// Replaces a filter with a copy of itself, made from its chunks.
pub fn load_in_place(client: &mut Client, key: &str) {
    let dump = client.scan_dump(key);
    client.with::<()>("DEL", key);
    client.load_chunks(key, &dump);
}

pub struct Workload {
    random: fastrand::Rng,
    /// What each key must hold. Windows are too long to expire here.
    model: HashMap<String, HashSet<String>>,
}

impl Model for Workload {
    const FAMILY: Family = Family::Bf;
    const INITIAL_SIZE: &str = "INITIAL_SIZE";

    fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), model: HashMap::new() }
    }

    fn run(&mut self, client: &mut Client, steps: u64) {
        for _ in 0..steps {
            let [key, other] = [(); 2].map(|()| format!("k{}", self.random.u8(..10)));
            let options = self.pick(&[
                "",
                "NONSCALING",
                "EXPANSION 1",
                "SEED 1",
                "SEED 1",
                "SEED 1 WINDOW 9999",
                "EXPANSION 5",
            ]);
            let succeeds =
                |client: &mut Client, line: String| error_text(&client.reply(&line, None::<u8>)).is_none();
            match self.random.u8(..20) {
                0 | 1 => {
                    _ = succeeds(
                        client,
                        format!("BF.RESERVE {key} 0.01 {} {options}", self.pick(&[1, 400, 400])),
                    )
                }
                2 => {
                    succeeds(client, format!("{} {key}", self.pick(&["DEL", "UNLINK", "BF.CLEAR"])));
                    self.model.remove(&key);
                }
                3 | 4 => {
                    let merge = self.random.bool();
                    let line = if merge {
                        format!("BF.MERGE {key} {other}")
                    } else {
                        format!("COPY {other} {key} REPLACE")
                    };
                    if client.with("EXISTS", &other) && succeeds(client, line) {
                        let theirs = self.model.get(&other).cloned().unwrap_or_default();
                        let ours = self.model.entry(key.clone()).or_default();
                        ours.retain(|_| merge);
                        ours.extend(theirs);
                    }
                }
                5 if client.with("EXISTS", &key) => load_in_place(client, &key),
                6 if client.with("EXISTS", &key) => restore_in_place(client, &key),
                _ => self.add(client, &key, options),
            }
            self.check(client, &key);
        }
    }

    fn check_all(&self, client: &mut Client) {
        self.model.keys().for_each(|key| self.check(client, key));
    }
}

impl Workload {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn add(&mut self, client: &mut Client, key: &str, options: &str) {
        let count = self.pick(&[1, 1, 3, 40, 300]);
        let items: Vec<_> = (0..count).map(|_| format!("{:04}", self.random.u16(..3000))).collect();
        let reply = match self.random.u8(..6) {
            0 if count == 1 => Value::Array(vec![client.reply("BF.ADD", (key, &items))]),
            1 => client.reply(&format!("BF.INSERT {key} CAPACITY 30 {options} ITEMS"), &items),
            2 => client.reply("EVAL", (SCRIPT, 1, key, &items)),
            3 => {
                client.run("MULTI");
                client.reply("BF.MADD", (key, &items));
                client.reply("EXEC", None::<u8>).into_sequence().unwrap().remove(0)
            }
            4 => {
                let error = error_text(&client.reply("BF.BULKADD", (key, "LINES", items.join("\r\n"))));
                let done = error.map_or(count, |error| error.rsplit(' ').nth(3).unwrap().parse().unwrap());
                return self.model.entry(key.into()).or_default().extend(items.into_iter().take(done));
            }
            _ => client.reply("BF.MADD", (key, &items)),
        };
        let members = self.model.entry(key.into()).or_default();
        for (item, answer) in items.into_iter().zip(reply.as_sequence().unwrap_or_default()) {
            if let Value::Int(new) = *answer {
                assert!(members.insert(item) || new == 0, "a member was called new");
            }
        }
    }

    fn check(&self, client: &mut Client, key: &str) {
        let members: Vec<_> = self.model.get(key).into_iter().flatten().cloned().collect();
        assert_eq!(client.present(key, &members), members.len(), "{key}");
        assert!(client.with::<usize>("BF.CARD", key) <= members.len() * 11 / 10 + 2, "{key}");
    }
}

pub fn assert_restarts_lose_nothing<M: Model>() {
    for seed in 0..rounds(2, 40) {
        let mut server = Server::new(PLAIN_AOF, FORMATS[seed as usize % 2]).with_family(M::FAMILY).started();
        let (mut workload, mut client) = (M::new(seed), server.client());
        for round in 0..4 {
            workload.run(&mut client, 400);
            if round % 2 == 1 {
                client.rewrite_aof();
            }
            let digest = client.digest();
            server.load_arguments =
                format!("{} {} {}", FORMATS[round / 2], M::INITIAL_SIZE, 10 + 100 * round);
            client = server.restart();
            assert_eq!(client.digest(), digest, "seed {seed}");
            workload.check_all(&mut client);
        }
        client.run("FLUSHALL SYNC");
        wait_until("all is freed", || client.stat::<u64>("bf_bytes") == 0);
    }
}

#[test]
fn random_commands_and_restarts_never_lose_an_item() {
    assert_restarts_lose_nothing::<Workload>();
}
