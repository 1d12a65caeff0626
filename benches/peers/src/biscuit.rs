//! biscuit-auth, with one block for each hop and Datalog parsed at compile time.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use biscuit_auth::builder::{BlockBuilder, Term};
use biscuit_auth::macros::{authorizer, biscuit, block};
use biscuit_auth::{AuthorizerLimits, Biscuit, KeyPair};

use crate::job::{HOPS, Request, SUBJECT, Terms};
use crate::race::Race;

pub fn enter(race: &mut Race<'_>) {
    let root = KeyPair::new();
    let token = biscuit!("subject({subject});", subject = SUBJECT)
        .merge(checks(&HOPS[0]))
        .build(&root)
        .unwrap();
    let token = HOPS[1..].iter().fold(token, |token, terms| token.append(checks(terms)).unwrap());
    let (text, public) = (token.to_base64().unwrap(), root.public());
    crate::enter(race, "biscuit", move |request| {
        Biscuit::from_base64(&text, public).is_ok_and(|token| allows(&token, request))
    });
    crate::enter(race, "biscuit, verified", move |request| allows(&token, request));
}

fn checks(terms: &Terms) -> BlockBuilder {
    block!(
        "agent({agent});
         check if scope($scope), {scopes}.contains($scope);
         check if tier($tier), $tier <= {tier};
         check if path($path), $path.starts_with({workspace});
         check if time($time), $time < {expires};",
        agent = terms.agent,
        scopes = terms.scopes.iter().map(|&scope| Term::from(scope)).collect::<BTreeSet<_>>(),
        tier = i64::from(terms.tier),
        workspace = format!("{}/", terms.workspace),
        expires = SystemTime::now() + Duration::from_secs(terms.seconds),
    )
}

fn allows(token: &Biscuit, request: Request) -> bool {
    let authorizer = authorizer!(
        "scope({scope}); tier({tier}); path({path}); allow if subject($subject);",
        scope = request.scope,
        tier = i64::from(request.tier),
        path = request.path,
    );
    // Its default deadline of a millisecond would turn a busy machine into denials.
    let limits = AuthorizerLimits { max_time: Duration::from_secs(5), ..Default::default() };
    authorizer
        .time()
        .set_limits(limits)
        .build(token)
        .is_ok_and(|mut authorizer| authorizer.authorize().is_ok())
}
