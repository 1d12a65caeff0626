//! The native half of the npm package. It only converts: every rule is the library's.
