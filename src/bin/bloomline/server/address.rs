//! Where a server is and how to log in, from a URL. Its parameters are named as redis-py's.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use redis::cluster::{ClusterClient, ClusterConnection};
use redis::sentinel::{SentinelClientBuilder, SentinelServerType};
use redis::{
    ClientTlsConfig, Connection, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisConnectionInfo,
    RedisResult, TlsCertificates, TlsMode,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Address {
    info: ConnectionInfo,
    certificates: Option<TlsCertificates>,
    /// The name by which a Sentinel knows the primary, and how to log in to a Sentinel.
    pub service: Option<String>,
    sentinel_login: RedisConnectionInfo,
    /// The Sentinels that are asked for the primary. It is empty if the address is not a Sentinel's.
    sentinels: Vec<ConnectionAddr>,
}

pub type Node = (String, u16);

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        const FORM: &str =
            "--url must be like redis://user:password@host:6379/0, rediss://host or unix:///path";
        let mut url = redis::parse_redis_url(text).context(FORM)?;
        let query: HashMap<String, String> = url.query_pairs().into_owned().collect();
        if query.get("ssl_cert_reqs").is_some_and(|check| check == "none") {
            url.set_fragment(Some("insecure"));
        }
        // As in redis-cli, a login without a colon is a password.
        if !url.username().is_empty()
            && url.password().is_none()
            && !text.contains(":@")
            && !query.contains_key("password")
        {
            let word = url.username().to_owned();
            url.set_password(Some(&word)).and_then(|()| url.set_username("")).ok().context(FORM)?;
        }
        let info = url.into_connection_info().ok().context(FORM)?;
        let mut settings = info.redis_settings().clone();
        if let Some(user) = query.get("username") {
            settings = settings.set_username(user);
        }
        if let Some(password) = query.get("password") {
            settings = settings.set_password(password);
        }
        if let Some(database) = query.get("db") {
            settings = settings.set_db(database.parse().ok().context(FORM)?);
        }
        let is_tls = matches!(info.addr(), ConnectionAddr::TcpTls { .. });
        ensure!(
            is_tls || !query.keys().any(|name| name.starts_with("ssl")),
            "--url has TLS options, but would connect in plain text; start it with rediss://"
        );
        let mut sentinel_login = RedisConnectionInfo::default();
        if let Some(user) = query.get("sentinel_username") {
            sentinel_login = sentinel_login.set_username(user);
        }
        if let Some(password) = query.get("sentinel_password") {
            sentinel_login = sentinel_login.set_password(password);
        }
        let file = |name| {
            query
                .get(name)
                .map(|path| std::fs::read(path).with_context(|| format!("{name} {path}")))
                .transpose()
        };
        let client_tls = match (file("ssl_certfile")?, file("ssl_keyfile")?) {
            (Some(client_cert), key) => {
                Some(ClientTlsConfig { client_key: key.unwrap_or(client_cert.clone()), client_cert })
            }
            (None, _) => None,
        };
        let certificates = TlsCertificates { client_tls, root_cert: file("ssl_ca_certs")? };
        let tcp = info.tcp_settings().clone().set_nodelay(true);
        Ok(Self {
            info: info.set_redis_settings(settings).set_tcp_settings(tcp),
            certificates: is_tls.then_some(certificates),
            service: query.get("service").cloned(),
            sentinel_login,
            sentinels: Vec::new(),
        })
    }

    /// The host and the port, or the socket.
    pub fn shown(&self) -> String {
        self.info.addr().to_string()
    }

    /// From now on, connections go to this node.
    pub fn move_to(&mut self, node: &Node) {
        self.info = self.at(node);
    }

    /// Connects to the address if it is a Sentinel's. That may have its own login, the primary's, or none.
    pub fn connect_to_sentinel(&mut self) -> Option<Connection> {
        let logins = [self.sentinel_login.clone(), self.info.redis_settings().clone().set_db(0)];
        logins.into_iter().find_map(|login| {
            let mut connection = self.open(self.info.clone().set_redis_settings(login.clone())).ok()?;
            redis::cmd("INFO")
                .arg("sentinel")
                .query::<String>(&mut connection)
                .ok()?
                .find("sentinel_masters")?;
            self.sentinel_login = login;
            Some(connection)
        })
    }

    /// From now on, connections go to the primary that this address or one of the `others` names.
    pub fn follow_sentinels(&mut self, service: String, others: &[Node]) {
        let others = others.iter().map(|node| self.at(node).addr().clone());
        self.sentinels = [self.info.addr().clone()].into_iter().chain(others).collect();
        self.service = Some(service);
    }

    pub fn has_sentinels(&self) -> bool {
        !self.sentinels.is_empty()
    }

    fn ask_sentinels(&self, service: &str) -> RedisResult<redis::Client> {
        let (login, own) = (self.info.redis_settings(), &self.sentinel_login);
        let mut builder =
            SentinelClientBuilder::new(self.sentinels.clone(), service, SentinelServerType::Master)?
                .set_client_to_redis_db(login.db())
                .set_client_to_redis_tcp_settings(self.info.tcp_settings().clone());
        type Set = fn(SentinelClientBuilder, String) -> SentinelClientBuilder;
        let words: [(_, Set); 4] = [
            (login.username(), SentinelClientBuilder::set_client_to_redis_username),
            (login.password(), SentinelClientBuilder::set_client_to_redis_password),
            (own.username(), SentinelClientBuilder::set_client_to_sentinel_username),
            (own.password(), SentinelClientBuilder::set_client_to_sentinel_password),
        ];
        for (word, set) in words {
            builder = word.into_iter().fold(builder, |builder, word| set(builder, word.into()));
        }
        if let (Some(certificates), &ConnectionAddr::TcpTls { insecure, .. }) =
            (&self.certificates, self.info.addr())
        {
            let mode = if insecure { TlsMode::Insecure } else { TlsMode::Secure };
            builder = builder
                .set_client_to_redis_tls_mode(mode)
                .set_client_to_redis_certificates(certificates.clone());
            builder = builder
                .set_client_to_sentinel_tls_mode(mode)
                .set_client_to_sentinel_certificates(certificates.clone());
        }
        builder.build()?.get_client()
    }

    /// Another node of the same cluster. One that does not know its own address gives an empty host.
    fn at(&self, (host, port): &Node) -> ConnectionInfo {
        let mut address = self.info.addr().clone();
        match &mut address {
            ConnectionAddr::Tcp(old_host, old_port)
            | ConnectionAddr::TcpTls { host: old_host, port: old_port, .. } => {
                *old_port = *port;
                if !host.is_empty() {
                    old_host.clone_from(host);
                }
            }
            _ => address = ConnectionAddr::Tcp(host.clone(), *port),
        }
        self.info.clone().set_addr(address)
    }

    pub fn connect(&self, node: Option<&Node>) -> RedisResult<Connection> {
        match &self.service {
            Some(service) if self.has_sentinels() => with_timeouts(self.ask_sentinels(service)?),
            _ => self.open(node.map_or(self.info.clone(), |node| self.at(node))),
        }
    }

    fn open(&self, info: ConnectionInfo) -> RedisResult<Connection> {
        with_timeouts(match self.certificates.clone() {
            Some(certificates) => redis::Client::build_with_tls(info, certificates)?,
            None => redis::Client::open(info)?,
        })
    }

    /// The connection repeats nothing by itself, because a deletion must not be made twice.
    pub fn connect_to_cluster(&self, nodes: &[Node]) -> RedisResult<ClusterConnection> {
        let mut builder = ClusterClient::builder(nodes.iter().map(|node| self.at(node)))
            .retries(0)
            .connection_timeout(CONNECT_TIMEOUT)
            .tcp_settings(self.info.tcp_settings().clone());
        if let Some(certificates) = self.certificates.clone() {
            builder = builder.certs(certificates);
        }
        let connection = builder.build()?.get_connection()?;
        connection.set_read_timeout(Some(REPLY_TIMEOUT))?;
        connection.set_write_timeout(Some(REPLY_TIMEOUT)).map(|()| connection)
    }
}

fn with_timeouts(client: redis::Client) -> RedisResult<Connection> {
    let connection = client.get_connection_with_timeout(CONNECT_TIMEOUT)?;
    connection.set_read_timeout(Some(REPLY_TIMEOUT))?;
    connection.set_write_timeout(Some(REPLY_TIMEOUT)).map(|()| connection)
}
