//! A throwaway server with a module loaded, for tests and benchmarks. `REDIS_SERVER` names the
//! program. It listens on a Unix socket, and on loopback if asked to.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, fs};

use tempfile::TempDir;

use super::client::{Client, Family};

pub fn program() -> String {
    env::var("REDIS_SERVER").unwrap_or_else(|_| "redis-server".into())
}

static BANNER: LazyLock<String> = LazyLock::new(|| {
    let output = Command::new(program()).arg("--version").output();
    String::from_utf8(output.expect("no server to test with: run `make test`, or set REDIS_SERVER").stdout)
        .unwrap()
});

pub fn banner() -> &'static str {
    BANNER.split(" sha=").next().unwrap()
}

pub fn is_valkey() -> bool {
    BANNER.starts_with("Valkey")
}

/// Whether the server has what Redis had at this version. Valkey forked from 7.2.
pub fn at_least(major: u32, minor: u32) -> bool {
    let mut numbers = BANNER.split("v=").nth(1).unwrap().split('.').map(|number| number.parse().unwrap());
    let version = if is_valkey() { (7, 2) } else { (numbers.next().unwrap(), numbers.next().unwrap()) };
    version >= (major, minor)
}

/// Cargo puts the module beside the test or benchmark that it was built for. `BLOOMLINE_MODULE` names another.
pub fn module() -> PathBuf {
    let built = || {
        env::current_exe().unwrap().with_file_name("libbloomline").with_extension(env::consts::DLL_EXTENSION)
    };
    env::var_os("BLOOMLINE_MODULE").map_or_else(built, PathBuf::from)
}

/// Polls until `done`, and panics if that takes two minutes.
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub struct Server {
    /// Lines of redis.conf. Changes take effect at the next start.
    pub config: String,
    pub load_arguments: String,
    pub program: String,
    pub module: PathBuf,
    pub port: u16,
    /// A shell command that runs in the server's process before the server does.
    pub prelude: String,
    /// What follows the name of redis.conf on the command line.
    pub flags: &'static [&'static str],
    /// The user and password that clients log in with, if not the default user.
    pub login: Option<(&'static str, &'static str)>,
    /// The family of its clients.
    pub family: Family,
    folder: TempDir,
    process: Option<Child>,
}

impl Server {
    /// A server that is not running yet.
    pub fn new(config: &str, load_arguments: &str) -> Self {
        let (config, load_arguments, folder) =
            (config.into(), load_arguments.into(), TempDir::new().unwrap());
        Self {
            config,
            load_arguments,
            program: program(),
            module: module(),
            port: 0,
            prelude: "true".into(),
            flags: &[],
            login: None,
            family: Family::Bf,
            folder,
            process: None,
        }
    }

    pub fn start(config: &str) -> Self {
        Self::new(config, "").started()
    }

    pub fn started(mut self) -> Self {
        self.launch();
        self
    }

    /// Also listens on loopback. The port and its cluster bus lie below the kernel's ephemeral range.
    pub fn with_port(mut self) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
        let mut ports = std::iter::repeat_with(|| {
            11_000 + ((std::process::id() * 97 + NEXT.fetch_add(1, Relaxed)) % 10_000) as u16
        });
        self.port = ports.find(|&port| free(port) && free(port + 10_000)).unwrap();
        self
    }

    pub fn with_family(mut self, family: Family) -> Self {
        self.family = family;
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn with_file(self, name: &str, source: impl AsRef<Path>) -> Self {
        fs::copy(source, self.path(name)).unwrap();
        self
    }

    /// Gives the server an AOF of these commands to start from.
    pub fn with_aof(self, commands: &[redis::Cmd]) -> Self {
        let bytes: Vec<u8> = commands.iter().flat_map(redis::Cmd::get_packed_command).collect();
        fs::write(self.path("appendonly.aof"), bytes).unwrap();
        self
    }

    pub fn launch(&mut self) {
        if let Err(log) = self.try_launch() {
            panic!("the server did not start:\n{log}");
        }
    }

    /// Starts the server and waits until it has loaded its data. The error is its log.
    pub fn try_launch(&mut self) -> Result<(), String> {
        let debug = if at_least(7, 0) { "enable-debug-command local" } else { "" };
        let Self { config, load_arguments, port, .. } = &*self;
        let (folder, module) = (self.folder.path(), &self.module);
        let text = format!(
            "bind 127.0.0.1\nport {port}\ndir {folder:?}\nunixsocket {:?}\nsave \"\"\n{debug}\n\
             loadmodule {module:?} {load_arguments}\n{config}\n",
            self.path("socket")
        );
        fs::write(self.path("redis.conf"), text).unwrap();
        self.try_launch_as_configured()
    }

    /// Like [`Self::try_launch`], with the redis.conf that is already there.
    pub fn try_launch_as_configured(&mut self) -> Result<(), String> {
        let log = fs::File::create(self.path("log")).unwrap();
        let checker = match env::var_os("VALGRIND") {
            Some(_) => {
                "valgrind -q --soname-synonyms=somalloc=*jemalloc* --undef-value-errors=no \
                 --exit-on-first-error=yes --error-exitcode=99"
            }
            None => "",
        };
        let mut command = Command::new("sh");
        command.arg("-fc").arg(format!("{} && exec {checker} \"$0\" \"$@\"", self.prelude));
        command.arg(&self.program).arg(self.path("redis.conf")).args(self.flags).stdin(Stdio::null());
        let mut process = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let mut exited = false;
        wait_until("the server starts", || {
            exited = process.try_wait().unwrap().is_some();
            exited || Client::connect(&self.url(2)).is_ok_and(|mut client| client.is_ready())
        });
        self.process = Some(process);
        if exited { Err(self.log()) } else { Ok(()) }
    }

    pub fn url(&self, protocol: u8) -> String {
        let login = self.login.map(|(user, pass)| format!("&user={user}&pass={pass}")).unwrap_or_default();
        format!("redis+unix://{}?protocol=resp{protocol}{login}", self.path("socket").display())
    }

    pub fn client(&self) -> Client {
        Client { family: self.family, ..Client::connect(&self.url(2)).unwrap() }
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().id()
    }

    /// How the server ended by itself, or `None` while it runs.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.process.as_mut().unwrap().try_wait().unwrap()
    }

    /// A file in the server's folder of /proc.
    pub fn proc_file(&self, name: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{name}", self.pid())).unwrap()
    }

    /// A size from /proc/PID/status, such as `VmRSS`, in bytes.
    pub fn memory(&self, field: &str) -> u64 {
        let status = self.proc_file("status");
        let mut words = status.split_whitespace().skip_while(|word| word.strip_suffix(':') != Some(field));
        words.nth(1).unwrap().parse::<u64>().unwrap() << 10
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path("log")).unwrap_or_default()).into()
    }

    /// SIGKILL, for the server and for a child that is saving.
    pub fn kill(&mut self) {
        let Some(mut process) = self.process.take() else { return };
        let children =
            fs::read_to_string(format!("/proc/{0}/task/{0}/children", process.id())).unwrap_or_default();
        process.kill().unwrap();
        for child in children.split_whitespace() {
            Command::new("sh").args(["-c", "kill -KILL $0", child]).stderr(Stdio::null()).status().unwrap();
        }
        process.wait().unwrap();
    }

    /// A clean shutdown, which flushes the AOF but writes no RDB file.
    pub fn stop(&mut self) {
        let _ = redis::cmd("SHUTDOWN").arg("NOSAVE").exec(&mut self.client().connection);
        assert!(self.process.take().unwrap().wait().unwrap().success(), "{}", self.log());
    }

    pub fn restart(&mut self) -> Client {
        self.stop();
        self.launch();
        self.client()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- the server's log ---\n{}", self.log());
        }
    }
}
