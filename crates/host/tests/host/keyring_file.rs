use std::fs;
use std::os::unix::fs::PermissionsExt;

use subgrant::{KeyStatus, Keyring};
use subgrant_host::KeyringFile;

#[test]
fn racing_writers_lose_no_key() {
    let folder = tempfile::tempdir().unwrap();
    let file = KeyringFile::at(folder.path().join("new/keyring.json"));
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| file.update(Keyring::rotate).unwrap());
        }
    });
    assert_eq!(file.load().unwrap().list().len(), 9);
    assert_eq!(file.path().metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_broken_file_is_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let file = KeyringFile::at(folder.path().join("keyring.json"));
    fs::write(file.path(), "{\"version\": 1,").unwrap();
    assert!(file.load_or_create().unwrap_err().to_string().contains("keyring.json"));
    assert_eq!(fs::read_to_string(file.path()).unwrap(), "{\"version\": 1,");
}

#[test]
fn reads_a_file_saved_as_utf16() {
    let folder = tempfile::tempdir().unwrap();
    let (file, keyring) =
        (KeyringFile::at(folder.path().join("keyring.json")), Keyring::generate().unwrap());
    let text = format!("\u{feff}{}", keyring.expose_json().replace('\n', "\r\n"));
    fs::write(file.path(), text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
        .unwrap();
    assert_eq!(file.load().unwrap().list(), keyring.list());
}

#[test]
fn a_followed_keyring_sees_a_retirement() {
    let folder = tempfile::tempdir().unwrap();
    let file = KeyringFile::at(folder.path().join("keyring.json"));
    let old = file.load_or_create().unwrap().list()[0].id;
    let followed = file.clone().follow().unwrap();
    file.update(|keyring| keyring.rotate().and_then(|_| keyring.retire(old))).unwrap();
    followed.refresh().unwrap();
    assert_eq!(followed.keyring().list()[0].status, KeyStatus::Retired);
}
