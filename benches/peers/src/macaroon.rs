//! libmacaroon, with one first-party caveat for each restriction and its binary V2 format.

use libmacaroon::{Format, Macaroon, MacaroonKey, Verifier};

use crate::job::{HOPS, Request, SUBJECT, Terms};
use crate::race::Race;

pub fn enter(race: &mut Race<'_>) {
    let key = || MacaroonKey::generate(b"a root key for the benchmark");
    let parent = narrow(mint(&key()), &HOPS[1]);
    let text = serialize(&narrow(parent.clone(), &HOPS[2]));
    let (verifying, minting) = (key(), key());
    crate::enter(race, "libmacaroon", move |request| {
        let (mut verifier, now) = (Verifier::default(), crate::unix_seconds());
        verifier.satisfy_general(move |caveat| clears(caveat, request, now).unwrap_or(false));
        Macaroon::deserialize(&text)
            .is_ok_and(|macaroon| verifier.verify(&macaroon, &verifying, &[]).is_ok())
    });
    race.enter("libmacaroon, mint", move || serialize(&mint(&minting)));
    race.enter("libmacaroon, delegate", move || serialize(&narrow(parent.clone(), &HOPS[2])));
}

/// It has a fixed identifier, where Subgrant pays for a random one at every hop.
fn mint(key: &MacaroonKey) -> Macaroon {
    narrow(Macaroon::create(None, key, SUBJECT).unwrap(), &HOPS[0])
}

fn narrow(mut macaroon: Macaroon, terms: &Terms) -> Macaroon {
    for caveat in [
        format!("agent={}", terms.agent),
        format!("scopes={}", terms.scopes.join(",")),
        format!("tier={}", terms.tier),
        format!("workspace={}", terms.workspace),
        format!("expires={}", crate::unix_seconds() + terms.seconds),
    ] {
        macaroon.add_first_party_caveat(caveat).unwrap();
    }
    macaroon
}

fn serialize(macaroon: &Macaroon) -> String {
    macaroon.serialize(Format::V2).unwrap()
}

fn clears(caveat: &[u8], request: Request, now: u64) -> Option<bool> {
    Some(match str::from_utf8(caveat).ok()?.split_once('=')? {
        ("agent", _) => true,
        ("scopes", scopes) => scopes.split(',').any(|scope| scope == request.scope),
        ("tier", tier) => request.tier <= tier.parse::<u8>().ok()?,
        ("workspace", directory) => crate::is_under(directory, request.path),
        ("expires", expires) => now < expires.parse().ok()?,
        _ => false,
    })
}
