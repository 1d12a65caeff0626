//! What the Python and Node packages do alike, once each has converted its language's values.
//! Their tests cover it.

mod facts;
mod keys;
mod own_files;
mod room;
mod terms;

pub use facts::{Facts, Texts};
pub use keys::Keys;
pub use own_files::OwnFiles;
pub use room::Room;
pub use terms::Terms;
