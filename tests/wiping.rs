//! Freed memory holds no tag and no key. This is a binary of its own because it replaces the allocator.

#![allow(clippy::unwrap_used, unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::digest::common::hazmat::SerializableState;
use sha2::{Digest, Sha256};
use subgrant::{Grant, Keyring, Verifier};

thread_local! {
    static WATCHED: Cell<Option<[u8; 32]>> = const { Cell::new(None) };
    static SEEN: Cell<bool> = const { Cell::new(false) };
}

struct Watching;

// SAFETY: the system's allocator does the work. A block is zeroed when it is made, and is only
// read before it is freed.
unsafe impl GlobalAlloc for Watching {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if let Some(secret) = WATCHED.get() {
            let bytes = unsafe { std::slice::from_raw_parts(block, layout.size()) };
            SEEN.set(SEEN.get() || bytes.windows(32).any(|window| window == secret));
        }
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Watching = Watching;

fn leaves(secret: &[u8], work: impl FnOnce()) -> bool {
    WATCHED.set(secret.try_into().ok());
    work();
    WATCHED.take().unwrap();
    SEEN.take()
}

#[test]
fn a_token_leaves_no_tag() {
    let keyring = Keyring::generate().unwrap();
    let grant = Grant::to("lead").scopes(["Read"]).ttl(Duration::from_secs(60));
    let token = keyring.mint("alice", grant).unwrap();
    let text = token.expose();
    let frame = URL_SAFE_NO_PAD.decode(&text["subg1_".len()..]).unwrap();
    let tag = &frame[frame.len() - 32..];

    assert!(leaves(tag, || drop(frame.clone())), "the test sees nothing");
    assert!(!leaves(tag, || drop(token)));
    assert!(!leaves(tag, || drop(Box::new(Verifier::stateless(&keyring).verify(&text).unwrap()))));
}

#[test]
fn a_keyring_leaves_no_key_and_no_state_that_could_stand_in_for_it() {
    let key: [u8; 32] = std::array::from_fn(|index| index as u8);
    let padded: [u8; 64] = std::array::from_fn(|index| key.get(index).unwrap_or(&0) ^ 0x36);
    let prepared = Sha256::new_with_prefix(padded);
    let state = prepared.serialize();

    assert!(leaves(&state[..32], || drop(Box::new(prepared))), "the test sees nothing");
    for secret in [&key, &state[..32]] {
        let keyring = Keyring::from_json(include_str!("vectors/keyring.json")).unwrap();
        assert!(!leaves(secret, || drop(keyring)));
    }
}
