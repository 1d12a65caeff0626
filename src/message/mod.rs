//! What holders, people and verifiers sign besides tokens. Each is `[body, MAC]` under its own
//! prefix and label, so none can pass as another.

pub mod approval;
pub mod pending;
pub mod proof;
pub mod receipt;
pub mod report;

use crate::crypto::{Label, Secret};
use crate::wire::{self, Buffer, Kind, Malformed, Reader};

fn seal(kind: &Kind, label: Label, key: &Secret, body: &[u8]) -> String {
    kind.encode(&wire::frame([body].into_iter(), &key.mac(label, body)))
}

/// Reads a message's body with `read`, once its MAC has matched. Fails with a sentence.
fn open<'b, T>(
    kind: &Kind,
    label: Label,
    key: &Secret,
    text: &str,
    buffer: &'b mut Buffer,
    read: impl FnOnce(&mut Reader<'b>) -> Result<T, Malformed>,
) -> Result<T, String> {
    let malformed = |malformed: Malformed| malformed.in_a(kind.name).to_string();
    let (body, mac) = kind.decode(text, buffer).and_then(wire::read_message).map_err(malformed)?;
    if !key.mac(label, body).matches(mac) {
        return Err(format!("the {} was not made with the right key for this token", kind.name));
    }
    read_whole(body, read).map_err(malformed)
}

fn read_whole<'b, T>(
    body: &'b [u8],
    read: impl FnOnce(&mut Reader<'b>) -> Result<T, Malformed>,
) -> Result<T, Malformed> {
    let mut reader = Reader::new(body);
    let value = read(&mut reader)?;
    reader.finish().map(|()| value)
}
