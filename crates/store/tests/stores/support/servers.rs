//! Real Redis servers on loopback, which end when their owner or this process does.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use redis::{Connection, FromRedisValue};
use tempfile::TempDir;

/// The shell kills its server once its own standard input closes.
const SUPERVISOR: &str = r#"redis-server "$@" & exec >/dev/null; read _; kill -9 $! 2>&1; wait"#;

pub struct Server {
    pub port: u16,
    /// For the cluster bus or TLS: it replaces `SECOND_PORT` in the settings.
    pub second_port: u16,
    settings: String,
    directory: TempDir,
    supervisor: Option<Child>,
}

impl Server {
    pub fn start(settings: &str) -> Self {
        let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let settings = settings.to_owned();
        let mut server = Self { port: 0, second_port: 0, settings, directory, supervisor: None };
        let started = (0..20).any(|_| {
            // Below the ports of outgoing connections, so that it is still free for a restart.
            server.port = fastrand::u16(10_000..30_000);
            server.second_port = server.port + 1;
            server.launch()
        });
        assert!(started, "redis-server did not start: is it installed?");
        server
    }

    fn launch(&mut self) -> bool {
        self.stop();
        let settings = self.settings.replace("SECOND_PORT", &self.second_port.to_string());
        let mut supervisor = Command::new("sh")
            .args(["-c", SUPERVISOR, "sh", "--bind", "127.0.0.1", "--save", ""])
            .args(["--appendonly", "yes", "--appendfsync", "no"])
            .args(["--port", &self.port.to_string()])
            .args(settings.split_whitespace())
            .current_dir(&self.directory)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let log = BufReader::new(supervisor.stdout.take().unwrap());
        self.supervisor = Some(supervisor);
        log.lines().any(|line| line.unwrap().contains("Ready to accept"))
    }

    pub fn stop(&mut self) {
        if let Some(mut supervisor) = self.supervisor.take() {
            supervisor.wait().unwrap();
        }
    }

    pub fn restart(&mut self) {
        assert!(self.launch());
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn connect(&self) -> Connection {
        redis::Client::open(self.url()).unwrap().get_connection().unwrap()
    }

    pub fn ask<T: FromRedisValue>(&self, command: &str) -> T {
        let words: Vec<&str> = command.split(' ').collect();
        redis::Cmd::new().arg(words).query(&mut self.connect()).unwrap()
    }

    pub fn tell(&self, command: &str) {
        self.ask(command)
    }

    pub fn id(&self) -> String {
        self.ask("CLUSTER MYID")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

pub struct Cluster {
    pub nodes: Vec<Server>,
}

impl Cluster {
    /// Three primaries.
    pub fn start() -> Self {
        let mut cluster = Self { nodes: Vec::new() };
        for slots in ["0 5460", "5461 10922", "10923 16383"] {
            cluster.add_node().tell(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
        }
        cluster.settle();
        cluster
    }

    pub fn add_node(&mut self) -> &Server {
        let node = Server::start(
            "--cluster-enabled yes --cluster-port SECOND_PORT --repl-diskless-sync-delay 0",
        );
        node.tell(&format!("CLUSTER SET-CONFIG-EPOCH {}", self.nodes.len() + 1));
        for other in &self.nodes {
            node.tell(&format!("CLUSTER MEET 127.0.0.1 {} {}", other.port, other.second_port));
        }
        self.nodes.push(node);
        self.nodes.last().unwrap()
    }

    /// Waits until every node knows every other, and who has each slot.
    pub fn settle(&self) {
        let ids: Vec<String> = self.nodes.iter().map(Server::id).collect();
        for node in &self.nodes {
            eventually(|| {
                let known: String = node.ask("CLUSTER NODES");
                ids.iter().all(|id| known.contains(id))
                    && node.ask::<String>("CLUSTER INFO").contains("cluster_state:ok")
            });
        }
    }

    pub fn url(&self) -> String {
        self.nodes[0].url().replace("redis:", "redis+cluster:")
    }
}

pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never came to hold");
        std::thread::sleep(Duration::from_millis(20));
    }
}
