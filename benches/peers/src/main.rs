//! Times Subgrant and its peers on one job, interleaved in one run. Each is first shown to allow
//! the job's request and to deny three others.

mod biscuit;
#[path = "../../support/job.rs"]
mod job;
mod jwt;
mod macaroon;
mod ours;
#[path = "../../support/race.rs"]
mod race;
mod tenuo;

use std::hint::black_box;
use std::time::SystemTime;

use hmac::{Hmac, KeyInit, Mac};
use job::{READ_LOG, Request};
use race::Race;
use sha2::Sha256;

const DENIED: [Request; 3] = [
    Request { scope: "Write", ..READ_LOG },
    Request { tier: 2, ..READ_LOG },
    Request { path: "/work/app/logs2/today.log", ..READ_LOG },
];

fn main() {
    let mut race = Race::default();
    race.enter("floor", three_hmacs);
    ours::enter(&mut race);
    jwt::enter(&mut race);
    macaroon::enter(&mut race);
    biscuit::enter(&mut race);
    tenuo::enter(&mut race);
    let results = race.run();
    results.compare("subgrant", "floor", "at most 1.7");
    results.compare("jsonwebtoken", "subgrant", "at least 1.7, aiming for 2");
    results.compare("libmacaroon", "subgrant", "at least 5");
    results.compare("biscuit", "subgrant", "at least 170");
    results.compare("biscuit, verified", "subgrant, verified", "at least 250");
    results.compare("libmacaroon, mint", "subgrant, mint", "at least 2");
    results.compare("libmacaroon, delegate", "subgrant, delegate", "at least 2");
    results.compare("tenuo, with proof", "subgrant, with proof", "at least 60");
    results.compare("tenuo, decoded", "subgrant, with proof", "none: not the same job");
}

/// Checks that `allows` tells the requests apart, and enters it with the allowed one.
fn enter<'a>(race: &mut Race<'a>, name: &str, allows: impl Fn(Request) -> bool + 'a) {
    enter_with(race, name, |_| (), move |request, ()| allows(request));
}

/// [`enter`], for a contender whose caller proves each request first. Proving is not timed.
fn enter_with<'a, Proof>(
    race: &mut Race<'a>,
    name: &str,
    prove: impl Fn(Request) -> Proof + 'a,
    allows: impl Fn(Request, &Proof) -> bool + 'a,
) {
    assert!(
        DENIED.iter().all(|&request| !allows(request, &prove(request))),
        "{name} allows too much"
    );
    race.enter_with(
        name,
        move || prove(READ_LOG),
        move |proof| assert!(allows(black_box(READ_LOG), proof)),
    );
}

fn three_hmacs() -> [u8; 32] {
    (0..3).fold(black_box([7; 32]), |key, _| {
        let mac = Hmac::<Sha256>::new_from_slice(&key).unwrap();
        mac.chain_update(black_box([1; 80])).finalize().into_bytes().into()
    })
}

fn unix_seconds() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

/// The workspace check for the peers that have none of their own.
fn is_under(directory: &str, path: &str) -> bool {
    path.strip_prefix(directory).is_some_and(|rest| rest.starts_with('/'))
}
