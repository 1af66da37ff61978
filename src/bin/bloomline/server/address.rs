//! Where a server is and how to log in, from a URL. Its parameters are named as redis-py's.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use redis::cluster::{ClusterClient, ClusterConnection};
use redis::{
    ClientTlsConfig, Connection, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisResult,
    TlsCertificates,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Address {
    info: ConnectionInfo,
    certificates: Option<TlsCertificates>,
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
        let is_tls = matches!(info.addr(), ConnectionAddr::TcpTls { .. });
        let tcp = info.tcp_settings().clone().set_nodelay(true);
        Ok(Self {
            info: info.set_redis_settings(settings).set_tcp_settings(tcp),
            certificates: is_tls.then_some(certificates),
        })
    }

    /// The host and the port, or the socket.
    pub fn shown(&self) -> String {
        self.info.addr().to_string()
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
        let info = node.map_or(self.info.clone(), |node| self.at(node));
        let client = match self.certificates.clone() {
            Some(certificates) => redis::Client::build_with_tls(info, certificates),
            None => redis::Client::open(info),
        };
        let connection = client?.get_connection_with_timeout(CONNECT_TIMEOUT)?;
        connection.set_read_timeout(Some(REPLY_TIMEOUT))?;
        connection.set_write_timeout(Some(REPLY_TIMEOUT)).map(|()| connection)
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
