//! Seeded random commands against a real server, with exact multisets as the model.

use std::collections::BTreeMap;

use super::prelude::*;
use crate::host::replication::assert_replica_stays_equal;
use crate::system::model::{Model, assert_restarts_lose_nothing, load_in_place, restore_in_place};

const KEYS: usize = 6;
/// A server that creates filters in RedisBloom's format refuses the last two.
const OPTIONS: [&str; 6] = [
    "",
    "EXPANSION 0",
    "BUCKETSIZE 4 EXPANSION 2",
    "BUCKETSIZE 1 MAXITERATIONS 3",
    "ERROR 0.2 SEED 1",
    "ERROR 1e-9 SEED 2",
];
const SCRIPT: &str = "local answers = {} for at, item in ipairs(ARGV) do \
    answers[at] = tonumber(redis.pcall('CF.ADD', KEYS[1], item)) or -1 end return answers";

struct Workload {
    random: fastrand::Rng,
    /// For the key `n`, each item once for every time that it was added and not deleted.
    model: [Vec<String>; KEYS],
}

impl Model for Workload {
    const FAMILY: Family = Family::Cf;
    const INITIAL_SIZE: &str = "CF_INITIAL_SIZE";

    fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), model: Default::default() }
    }

    fn run(&mut self, client: &mut Client, steps: u64) {
        for _ in 0..steps {
            let [key, other] = [(); 2].map(|()| self.random.usize(..KEYS));
            let (options, exists) = (self.pick(&OPTIONS), client.with("EXISTS", key));
            match self.random.u8(..24) {
                0 | 1 => {
                    let capacity = self.pick(&[8, 400]);
                    client.reply(&format!("CF.RESERVE {key} {capacity} {options}"), None::<u8>);
                }
                2 | 3 if exists => {
                    client.with::<()>(self.pick(&["DEL", "UNLINK", "CF.CLEAR"]), key);
                    self.model[key].clear();
                }
                4 if exists && key != other => {
                    client.with::<()>("COPY", (key, other, "REPLACE"));
                    self.model[other] = self.model[key].clone();
                }
                5 if exists => load_in_place(client, &key.to_string()),
                6 if exists => restore_in_place(client, &key.to_string()),
                7 if exists => client.with("CF.COMPACT", key),
                8..15 if !self.model[key].is_empty() => self.delete(client, key),
                _ => self.add(client, key, options),
            }
            self.check(client, key);
        }
    }

    fn check_all(&self, client: &mut Client) {
        for (key, members) in self.model.iter().enumerate() {
            self.check(client, key);
            let mut counts = BTreeMap::<_, usize>::new();
            members.iter().for_each(|item| *counts.entry(item).or_default() += 1);
            for (item, count) in counts {
                assert!(client.with::<usize>("CF.COUNT", (key, item)) >= count, "{item} in {key}");
            }
        }
    }
}

impl Workload {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn add(&mut self, client: &mut Client, key: usize, options: &str) {
        let (count, range) = self.pick(&[(1, 3000), (1, 5), (3, 3000), (40, 20), (40, 3000), (300, 3000)]);
        let items: Vec<_> = (0..count).map(|_| format!("{:04}", self.random.u16(..range))).collect();
        let (way, members) = (self.random.u8(..6), &mut self.model[key]);
        let reply = match way {
            0 if count == 1 => Value::Array(vec![client.reply("CF.ADDNX", (key, &items))]),
            0 => client.reply("CF.INSERTNX", (key, "ITEMS", &items)),
            1 => client.reply(&format!("CF.INSERT {key} CAPACITY 30 {options} ITEMS"), &items),
            2 => client.reply("EVAL", (SCRIPT, 1, key, &items)),
            3 => {
                client.run("MULTI");
                client.reply("CF.INSERT", (key, "ITEMS", &items));
                client.reply("EXEC", None::<u8>).into_sequence().unwrap().remove(0)
            }
            4 => {
                let error = error_text(&client.reply("CF.BULKADD", (key, "LINES", items.join("\r\n"))));
                let done = error.map_or(count, |error| error.rsplit(' ').nth(3).unwrap().parse().unwrap());
                return members.extend(items.into_iter().take(done));
            }
            _ => client.reply("CF.INSERT", (key, "ITEMS", &items)),
        };
        for (item, answer) in items.into_iter().zip(reply.as_sequence().unwrap_or_default()) {
            if *answer == Value::Int(1) {
                assert!(way != 0 || !members.contains(&item), "a member was called new");
                members.push(item);
            }
        }
    }

    /// Deletes only members, since deleting anything else may take a member's entry.
    fn delete(&mut self, client: &mut Client, key: usize) {
        let all = self.model[key].len();
        let count = self.pick(&[1, 1, 3, 40, all.div_ceil(2), all]).min(all);
        let members = &mut self.model[key];
        let items: Vec<_> =
            (0..count).map(|_| members.swap_remove(self.random.usize(..members.len()))).collect();
        let found = match self.random.u8(..3) {
            0 if count == 1 => client.with("CF.DEL", (key, &items)),
            1 => client.with("CF.BULKDEL", (key, "COUNT", "WIDTH", 4, items.concat())),
            _ => client.delete(&key.to_string(), &items),
        };
        assert_eq!(found, count, "a member of {key} was not found");
    }

    fn check(&self, client: &mut Client, key: usize) {
        let (members, key) = (&self.model[key], key.to_string());
        assert_eq!(client.present(&key, members), members.len(), "{key}");
        if !members.is_empty() {
            assert_eq!(client.info::<usize>(&key, "ITEMS"), members.len(), "{key}");
        }
    }
}

#[test]
fn random_commands_and_restarts_never_lose_an_item() {
    assert_restarts_lose_nothing::<Workload>();
}

#[test]
fn a_replica_with_other_settings_stays_equal_through_syncs_and_a_failover() {
    assert_replica_stays_equal::<Workload>(
        "CF_INITIAL_SIZE 16 CF_ERROR_RATE 0.2 CF_BUCKET_SIZE 3 CF_MAX_ITERATIONS 1 CF_EXPANSION_FACTOR 0 \
         CF_MAX_EXPANSIONS 2",
    );
}
