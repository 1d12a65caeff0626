//! Frames and MACs made without the library, as a holder with its own tools would make them.
//! The fuzz targets use this file too.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ciborium::Value;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

pub const TOKEN: &str = "subg1_";

pub fn mac(key: &[u8], label: &str, item: &[u8]) -> Vec<u8> {
    let mac = Hmac::<Sha256>::new_from_slice(key).unwrap();
    mac.chain_update(label).chain_update([0]).chain_update(item).finalize().into_bytes().to_vec()
}

pub fn encode(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes).unwrap();
    bytes
}

pub fn to_text(prefix: &str, bytes: &[u8]) -> String {
    format!("{prefix}{}", URL_SAFE_NO_PAD.encode(bytes))
}

/// A text's prefix and the bytes behind it.
pub fn from_text(text: &str) -> (&str, Vec<u8>) {
    let (prefix, digits) = text.split_at(text.find('_').unwrap() + 1);
    (prefix, URL_SAFE_NO_PAD.decode(digits).unwrap())
}

pub fn frame(parts: &[Vec<u8>]) -> Vec<u8> {
    encode(&Value::Array(parts.iter().cloned().map(Value::Bytes).collect()))
}

pub fn parts(text: &str) -> Vec<Vec<u8>> {
    let parts: Vec<Value> = ciborium::from_reader(&from_text(text).1[..]).unwrap();
    parts.into_iter().map(|part| part.into_bytes().unwrap()).collect()
}

/// The tag of a token, or the secret of a key.
pub fn last_part(text: &str) -> Vec<u8> {
    parts(text).pop().unwrap()
}

/// The secret of a bound token's last hop.
pub fn bound_secret(token: &str, agent_key: &str) -> Vec<u8> {
    mac(&last_part(agent_key), "bind", &last_part(token))
}

/// A `proof`, `approval` or `report` with this body and a valid MAC.
pub fn message(kind: &str, key: &[u8], body: &[u8]) -> String {
    to_text(&format!("sg{kind}1_"), &frame(&[body.to_vec(), mac(key, kind, body)]))
}

/// A token of this one hop, under the key that mints in the vectors' keyring.
pub fn mint(hop: &[u8]) -> String {
    let root_key: Vec<u8> = (0..32).collect();
    to_text(TOKEN, &frame(&[hop.to_vec(), mac(&root_key, "root", hop)]))
}

/// A bearer token with one more hop and a valid tag, whatever the hop says.
pub fn append(token: &str, hop: &[u8]) -> String {
    let mut parts = parts(token);
    let tag = parts.pop().unwrap();
    parts.extend([hop.to_vec(), mac(&tag, "hop", hop)]);
    to_text(TOKEN, &frame(&parts))
}
