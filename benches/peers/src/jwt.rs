//! jsonwebtoken with HS256 and a prepared key. It cannot delegate, so it holds the last hop alone.

use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};

use crate::job::{HOPS, SUBJECT};
use crate::race::Race;

#[derive(Serialize, Deserialize)]
struct Claims {
    sub: String,
    agent: String,
    scopes: Vec<String>,
    tier: u8,
    workspace: String,
    exp: u64,
}

pub fn enter(race: &mut Race<'_>) {
    let (secret, terms) = ([7; 32], &HOPS[2]);
    let claims = Claims {
        sub: SUBJECT.into(),
        agent: terms.agent.into(),
        scopes: terms.scopes.iter().map(ToString::to_string).collect(),
        tier: terms.tier,
        workspace: terms.workspace.into(),
        exp: crate::unix_seconds() + terms.seconds,
    };
    let text = jsonwebtoken::encode(
        &Header::default(),
        &claims,
        &EncodingKey::from_secret(&secret).unwrap(),
    )
    .unwrap();
    let (key, validation) =
        (DecodingKey::from_secret(&secret).unwrap(), Validation::new(Algorithm::HS256));
    crate::enter(race, "jsonwebtoken", move |request| {
        jsonwebtoken::decode::<Claims>(&text, &key, &validation).is_ok_and(|token| {
            token.claims.scopes.iter().any(|scope| scope == request.scope)
                && request.tier <= token.claims.tier
                && crate::is_under(&token.claims.workspace, request.path)
        })
    });
}
