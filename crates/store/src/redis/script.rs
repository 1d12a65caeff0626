//! The two scripts, with the library's constants filled in.

use std::sync::LazyLock;

use redis::Script;
use subgrant::store::ledger::PENDING_BYTES_PER_ROW;
use subgrant::{HopId, limits};

pub(super) static DECIDE: LazyLock<Lua> =
    LazyLock::new(|| Lua::new(include_str!("lua/decide.lua")));
pub(super) static MANAGE: LazyLock<Lua> =
    LazyLock::new(|| Lua::new(include_str!("lua/manage.lua")));

/// A script, and the name under which a server keeps it.
pub(super) struct Lua {
    pub source: String,
    pub hash: String,
}

impl Lua {
    fn new(body: &str) -> Self {
        let source = [include_str!("lua/rows.lua"), include_str!("lua/quota.lua"), body]
            .concat()
            .replace("$ROOT_BYTES", &HopId::len_at(0).to_string())
            .replace("$DEPTH_1_BYTES", &HopId::len_at(1).to_string())
            .replace("$PENDING_BYTES_PER_ROW", &PENDING_BYTES_PER_ROW.to_string())
            .replace("$PENDING_LIFETIME", &limits::PENDING_LIFETIME.as_micros().to_string())
            .replace("$LARGEST_AMOUNT", &limits::COUNT.to_string());
        Self { hash: Script::new(&source).get_hash().to_owned(), source }
    }
}
