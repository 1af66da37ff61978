//! A redis-rs connection that takes commands as they are typed into redis-cli.

use redis::{ConnectionLike, FromRedisValue, RedisResult, ToRedisArgs, Value};

use super::server::wait_until;

/// The commands of one kind of filter. It prints as their prefix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Bf,
    Cf,
}

impl Family {
    /// The command that adds the items that follow it.
    pub fn add_many(self, key: &str) -> String {
        match self {
            Self::Bf => format!("BF.MADD {key}"),
            Self::Cf => format!("CF.INSERT {key} ITEMS"),
        }
    }
}

impl std::fmt::Display for Family {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(if *self == Self::Bf { "BF" } else { "CF" })
    }
}

pub struct Client {
    pub connection: redis::Connection,
    /// The commands that `add`, `present`, `info`, `scan_dump` and `load_chunks` send.
    pub family: Family,
}

/// The cursors and chunks of BF.SCANDUMP or CF.SCANDUMP, header first.
pub type Dump = Vec<(u64, Vec<u8>)>;

/// The whole text of an error reply.
pub fn error_text(reply: &Value) -> Option<String> {
    let Value::ServerError(error) = reply else { return None };
    Some(format!("{} {}", error.code(), error.details().unwrap_or_default()))
}

impl Client {
    pub fn connect(url: &str) -> RedisResult<Self> {
        Ok(Self { connection: redis::Client::open(url)?.get_connection()?, family: Family::Bf })
    }

    pub fn is_ready(&mut self) -> bool {
        redis::cmd("PING").exec(&mut self.connection).is_ok()
    }

    /// Sends the words of `line`, then `more`. Error replies are values.
    pub fn try_reply(&mut self, line: &str, more: impl ToRedisArgs) -> RedisResult<Value> {
        let mut command = redis::Cmd::new();
        command.arg(line.split_whitespace().collect::<Vec<_>>()).arg(more);
        self.connection.req_command(&command)
    }

    #[track_caller]
    pub fn reply(&mut self, line: &str, more: impl ToRedisArgs) -> Value {
        self.try_reply(line, more).unwrap()
    }

    #[track_caller]
    pub fn with<T: FromRedisValue>(&mut self, line: &str, more: impl ToRedisArgs) -> T {
        match self.reply(line, more).extract_error() {
            Ok(reply) => T::from_redis_value(reply).unwrap(),
            Err(error) => panic!("{line}: {error}"),
        }
    }

    #[track_caller]
    pub fn get<T: FromRedisValue>(&mut self, line: &str) -> T {
        self.with(line, None::<u8>)
    }

    /// Runs commands that are separated by semicolons, each of which must succeed.
    #[track_caller]
    pub fn run(&mut self, lines: &str) {
        for line in lines.split(';') {
            self.get::<Value>(line);
        }
    }

    #[track_caller]
    pub fn error_with(&mut self, line: &str, more: impl ToRedisArgs) -> String {
        let reply = self.reply(line, more);
        error_text(&reply).unwrap_or_else(|| panic!("{line}: expected an error, got {reply:?}"))
    }

    #[track_caller]
    pub fn error(&mut self, line: &str) -> String {
        self.error_with(line, None::<u8>)
    }

    /// A field of the server's INFO.
    #[track_caller]
    pub fn stat<T: FromRedisValue>(&mut self, field: &str) -> T {
        self.get::<redis::InfoDict>("INFO everything")
            .get(field)
            .unwrap_or_else(|| panic!("INFO has no {field}"))
    }

    /// One figure of BF.INFO or CF.INFO.
    #[track_caller]
    pub fn info<T: FromRedisValue>(&mut self, key: &str, selector: &str) -> T {
        self.get::<(T,)>(&format!("{}.INFO {key} {selector}", self.family)).0
    }

    pub fn digest(&mut self) -> String {
        self.get("DEBUG DIGEST")
    }

    #[track_caller]
    pub fn digest_of(&mut self, key: &str) -> String {
        self.with::<(String,)>("DEBUG DIGEST-VALUE", key).0
    }

    /// Adds the items, and returns how many were new (BF) or went in (CF).
    #[track_caller]
    pub fn add(&mut self, key: &str, items: &[String]) -> usize {
        self.ones(&self.family.add_many(key), items)
    }

    /// How many of the items the filter has.
    #[track_caller]
    pub fn present(&mut self, key: &str, items: &[String]) -> usize {
        self.ones(&format!("{}.MEXISTS {key}", self.family), items)
    }

    /// Deletes the items with CF.MDEL, and returns how many it found.
    #[track_caller]
    pub fn delete(&mut self, key: &str, items: &[String]) -> usize {
        self.ones(&format!("CF.MDEL {key}"), items)
    }

    #[track_caller]
    fn ones(&mut self, line: &str, items: &[String]) -> usize {
        items
            .chunks(10_000)
            .flat_map(|batch| self.with::<Vec<i8>>(line, batch))
            .filter(|&answer| answer == 1)
            .count()
    }

    pub fn scan_dump(&mut self, key: &str) -> Dump {
        let mut cursor = 0;
        std::iter::from_fn(|| {
            let chunk: (u64, Vec<u8>) = self.get(&format!("{}.SCANDUMP {key} {cursor}", self.family));
            cursor = chunk.0;
            (cursor > 0).then_some(chunk)
        })
        .collect()
    }

    #[track_caller]
    pub fn load_chunks(&mut self, key: &str, chunks: &[(u64, Vec<u8>)]) {
        for chunk in chunks {
            self.with::<()>(&format!("{}.LOADCHUNK {key}", self.family), chunk);
        }
    }

    pub fn wait_for_children(&mut self) {
        let busy = ["rdb_bgsave_in_progress", "aof_rewrite_in_progress", "aof_rewrite_scheduled"];
        wait_until("saving ends", || busy.iter().all(|field| self.stat::<u8>(field) == 0));
    }

    pub fn rewrite_aof(&mut self) {
        self.wait_for_children();
        self.run("BGREWRITEAOF");
        self.wait_for_children();
        assert_eq!(self.stat::<String>("aof_last_bgrewrite_status"), "ok");
    }
}
