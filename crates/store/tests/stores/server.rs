//! One Redis server: logins, TLS, and its faults.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use subgrant_store::{RedisStore, open};

use crate::support::child::Worker;
use crate::support::servers::{Server, eventually};
use crate::support::*;

fn refusal(url: &str) -> String {
    open(url).err().unwrap().to_string()
}

#[test]
fn a_server_that_may_evict_is_refused() {
    let server = Server::start("");
    let world = World::at(&server.url());
    for policy in ["allkeys-lru", "volatile-ttl"] {
        server.tell(&format!("CONFIG SET maxmemory-policy {policy}"));
        assert!(refusal(&server.url()).contains("noeviction"));
    }
    server.tell("CLIENT KILL TYPE normal");
    assert_eq!(world.call(&world.mint(lead())), UNAVAILABLE);
}

#[test]
fn a_server_that_would_forget_is_refused_unless_the_url_vouches_for_it() {
    let server = Server::start("");
    let world = World::at(&server.url());
    server.tell("CONFIG SET appendonly no");
    server.tell("ACL SETUSER default -config");
    assert!(refusal(&server.url()).contains("set appendonly to yes"));
    server.tell("CLIENT KILL TYPE normal");
    assert_eq!(world.call(&world.mint(lead())), UNAVAILABLE);

    let world = World::at(&format!("{}/1?persistence=unchecked", server.url()));
    assert_eq!(world.call(&world.mint(lead())), ALLOWED);
}

#[test]
fn a_replica_and_the_wrong_form_of_url_are_refused() {
    let primary = Server::start("");
    let replica = Server::start(&format!("--replicaof 127.0.0.1 {}", primary.port));
    assert!(refusal(&replica.url()).contains("replica"));
    assert!(refusal(&primary.url().replace("redis:", "redis+cluster:")).contains("not part of"));
    let cluster = World::new(Kind::Cluster);
    assert!(refusal(&cluster.url.replace("+cluster", "")).contains("redis+cluster://"));
}

#[test]
fn a_password_is_used_and_never_shown() {
    let server =
        Server::start("--requirepass hunter2@/ --user gateway on >hunter2 ~subgrant:* +@all");
    let url = |login: &str| server.url().replace("//", &format!("//{login}")) + "/3";
    for login in [":hunter2%40%2F@", "gateway:hunter2@"] {
        let world = World::at(&url(login));
        assert_eq!(world.call(&world.mint(lead())), ALLOWED);
        assert!(!format!("{:?}", RedisStore::open(&url(login)).unwrap()).contains("hunter2"));
    }
    for login in ["", ":hunter2@", "gateway:hunter22@"] {
        let error = refusal(&url(login));
        assert!(error.contains("password") && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn tls_works_with_a_trusted_certificate_and_no_other() {
    let directory = tempfile::tempdir().unwrap();
    let openssl = Command::new("openssl")
        .args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes".split(' '))
        .args("-days 1 -keyout key.pem -out cert.pem -subj /CN=test".split(' '))
        .args("-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE".split(' '))
        .current_dir(&directory)
        .output();
    assert!(openssl.unwrap().status.success());
    let files = directory.path().display();
    let server = Server::start(&format!(
        "--requirepass hunter2 --tls-port SECOND_PORT --tls-auth-clients no \
         --tls-cert-file {files}/cert.pem --tls-key-file {files}/key.pem"
    ));
    let url = format!("rediss://:hunter2@127.0.0.1:{}", server.second_port);
    let error = refusal(&url);
    assert!(error.contains("certificate") && !error.contains("hunter2"), "{error}");

    let owner = World::new(Kind::Memory);
    let mut command = Worker::command("processes::one_call");
    command.env("SSL_CERT_FILE", directory.path().join("cert.pem"));
    let worker = Worker::start(command, &url, &owner.keyring, &owner.mint(lead()));
    assert_eq!(worker.finish(), [ALLOWED]);
}

#[test]
fn a_server_that_is_down_denies_until_it_is_back() {
    let manual = include_str!("../../../../docs/stores.md");
    let settings = manual.split("```text").nth(1).unwrap().split("\n```").next().unwrap();
    let mut server = Server::start(&settings.replace('\n', " --"));
    let world = World::at(&server.url());
    let (good, revoked) = (world.mint(lead()), world.mint(lead()));
    world.store.revoke(&revoked.id()).unwrap();
    assert_eq!(world.call(&good), ALLOWED);
    server.stop();
    assert_eq!(world.call(&good), UNAVAILABLE);
    assert!(world.store.revoke(&good.id()).is_err());
    for _ in 0..2 {
        server.restart();
        assert_eq!([world.call(&good), world.call(&revoked)], [ALLOWED, "revoked at 0"]);
    }
    assert_eq!(world.used(&good), [(3, 0)]);
}

#[test]
fn a_stalled_server_denies_in_time_and_its_late_reply_is_not_used() {
    let server = Server::start("");
    let world = World::impatient(&server.url());
    let (good, revoked) = (world.mint(lead()), world.mint(lead()));
    world.store.revoke(&revoked.id()).unwrap();
    assert_eq!(world.call(&good), ALLOWED);
    server.tell("CLIENT PAUSE 60000 WRITE");
    let start = Instant::now();
    assert_eq!(world.call(&good), UNAVAILABLE);
    assert!(start.elapsed() < Duration::from_secs(20));
    server.tell("CLIENT UNPAUSE");
    assert_eq!([world.call(&revoked), world.call(&good)], ["revoked at 0", ALLOWED]);
}

#[test]
fn a_full_server_denies_until_there_is_room() {
    let server = Server::start("");
    let world = World::at(&server.url());
    let token = child(&world.mint(lead()), "helper");
    assert_eq!(world.call(&token), ALLOWED);
    server.tell("CONFIG SET maxmemory 1");
    assert_eq!([world.call(&token), world.call(&child(&token, "new"))], [UNAVAILABLE; 2]);
    assert!(world.store.revoke(&token.id()).is_err());
    server.tell("CONFIG SET maxmemory 0");
    assert_eq!((world.call(&token), world.used(&token)), (ALLOWED.into(), vec![(2, 0); 2]));
}

#[test]
fn corrupt_rows_deny_and_charge_nothing_until_they_are_restored() {
    let server = Server::start("");
    let world = World::at(&server.url());
    let root = world.mint(lead());
    assert_eq!(world.call(&root), ALLOWED);
    for (key, damage) in [
        ("subgrant:v1:{0}:rows", "SET subgrant:v1:{0}:rows junk"),
        ("subgrant:v1:{0}:index", "SET subgrant:v1:{0}:index junk"),
        ("subgrant:v1:{0}:rows", "HSET subgrant:v1:{0}:rows alead junk"),
        ("subgrant:v1:{0}:rows", "HSET subgrant:v1:{0}:rows salice junk"),
    ] {
        server.tell(&format!("COPY {key} sound"));
        server.tell(damage);
        assert_eq!(world.call(&child(&root, "helper")), UNAVAILABLE, "{damage}");
        server.tell(&format!("RENAME sound {key}"));
        assert_eq!(world.used(&root), [(1, 0)]);
    }
    assert_eq!(world.call(&root), ALLOWED);
}

#[test]
fn expired_rows_leave_nothing_behind() {
    let server = Server::start("");
    let world = World::at(&server.url());
    let entries = || -> [u64; 2] {
        [server.ask("HLEN subgrant:v1:{0}:rows"), server.ask("ZCARD subgrant:v1:{0}:index")]
    };
    let lasting = world.mint(lead());
    assert_eq!(world.call(&lasting), ALLOWED);
    let before = entries();

    let now = std::time::SystemTime::now();
    let (start, expiry) = (now - HOUR, now - Duration::from_secs(55));
    let lagging = world.verifier.clone().clock(move || start.into());
    let brief = world.mint(lead().approve("pay").issued_at(start).expires(expiry));
    for n in 0..100 {
        let helper = brief.delegate(subgrant::Grant::to("helper").issued_at(start)).unwrap();
        let action = subgrant::Action::new(["pay", "look"][n % 2]);
        assert_eq!(lagging.authorize(&helper.expose(), &action).is_ok(), n % 2 == 1);
    }
    assert!(entries()[0] > 200);
    eventually(|| world.call(&lasting) == ALLOWED && entries() == before);
}

/// Passes bytes to a server and back, counts replies, and can lose one.
#[derive(Default)]
struct Relay {
    replies: AtomicUsize,
    lose_next: AtomicBool,
}

impl Relay {
    fn start(server: &Server) -> (Arc<Self>, World) {
        let (relay, port) = (Arc::<Self>::default(), server.port);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("redis://{}", listener.local_addr().unwrap());
        let shared = relay.clone();
        std::thread::spawn(move || {
            for client in listener.incoming() {
                shared
                    .clone()
                    .pass(client.unwrap(), TcpStream::connect(("127.0.0.1", port)).unwrap());
            }
        });
        (relay, World::at(&url))
    }

    fn pass(self: Arc<Self>, mut client: TcpStream, mut server: TcpStream) {
        let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
        std::thread::spawn(move || std::io::copy(&mut from, &mut to));
        std::thread::spawn(move || {
            let mut reply = [0; 65_536];
            while let Ok(length @ 1..) = server.read(&mut reply) {
                self.replies.fetch_add(1, SeqCst);
                if self.lose_next.swap(false, SeqCst) || client.write_all(&reply[..length]).is_err()
                {
                    break;
                }
            }
            client.shutdown(Shutdown::Both)
        });
    }
}

#[test]
fn a_decision_is_one_round_trip() {
    let server = Server::start("");
    let (relay, world) = Relay::start(&server);
    let root = world.mint(lead().steps(100));
    assert_eq!(world.call(&root), ALLOWED);
    let before = relay.replies.load(SeqCst);
    (0..20).for_each(|_| assert_eq!(world.call(&child(&child(&root, "a"), "a/b")), ALLOWED));
    // On a slow machine one check of the server's settings may fall among them.
    assert!((20..=21).contains(&(relay.replies.load(SeqCst) - before)));
}

#[test]
fn a_request_whose_reply_is_lost_is_charged_once() {
    let server = Server::start("");
    let (relay, world) = Relay::start(&server);
    let root = world.mint(lead().steps(2).budget(money("1")));
    assert_eq!(world.call(&root), ALLOWED);
    relay.lose_next.store(true, SeqCst);
    assert_eq!(world.spend(&root, "0.75"), ALLOWED);
    relay.lose_next.store(true, SeqCst);
    assert_eq!(world.charge(&root, money("0.75")), "budget at 0");
    assert!(!relay.lose_next.load(SeqCst));
    assert_eq!(world.used(&root), [(2, 1_500_000)]);
}
