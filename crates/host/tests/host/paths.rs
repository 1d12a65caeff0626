use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::time::Duration;

use subgrant::{Action, Grant, Keyring, Reason, Verifier};
use subgrant_host::{Home, Paths};

/// `app`, with `door` linked to its neighbour `other`, and the base directory `app`.
fn tree() -> (tempfile::TempDir, String, Paths) {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().canonicalize().unwrap();
    fs::create_dir_all(top.join("app")).unwrap();
    fs::create_dir_all(top.join("other/deep")).unwrap();
    symlink("../other/deep", top.join("app/door")).unwrap();
    let paths =
        Paths::absolute_only().base(Some(top.join("app"))).user_home(Some(top.join("other")));
    (folder, top.to_str().unwrap().to_owned(), paths)
}

#[test]
fn resolves_as_a_tool_would() {
    let (_folder, top, paths) = tree();
    symlink(format!("{top}/other/not-yet"), format!("{top}/app/dangling")).unwrap();
    for (path, real) in [
        ("new/file", "app/new/file"),
        ("./a//b/../c/", "app/a/c"),
        ("door/old.txt", "other/deep/old.txt"),
        ("missing/../door/x", "other/deep/x"),
        ("dangling", "other/not-yet"),
        ("~", "other"),
        ("~//x", "other/x"),
    ] {
        assert_eq!(paths.resolve(path).unwrap(), format!("{top}/{real}"), "{path}");
    }
}

#[test]
fn refuses_what_tools_read_in_two_ways() {
    let (_folder, top, paths) = tree();
    symlink("loop", format!("{top}/app/loop")).unwrap();
    symlink("/", format!("{top}/app/caf\u{e9}")).unwrap();
    for (path, why) in [
        ("door/../x", ".. after a symlink"),
        ("loop/x", "too many symlinks"),
        ("cafe\u{301}/etc", "Unicode form"),
        ("/proc/self/cwd/x", "/proc"),
        ("~root/x", "another user"),
        (" /etc", "spaces or quotes"),
        ("file:///etc", "URL"),
        ("a\0b", "NUL"),
        ("", "empty"),
    ] {
        let error = paths.resolve(path).unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
    assert!(Paths::absolute_only().resolve("x").is_err());
    assert!(Paths::absolute_only().resolve("~/x").is_err());
}

#[test]
fn keeps_actions_out_of_what_is_protected() {
    let (_folder, top, paths) = tree();
    let paths = paths.protect(format!("{top}/other/deep").as_ref()).unwrap();
    assert_eq!(
        paths.for_action(&["door/keyring.json"], false).unwrap_err().reason(),
        Reason::Workspace
    );
    assert!(paths.for_action(&["~"], true).is_err());
    assert!(paths.for_action(&["~"], false).is_ok());
    assert!(paths.for_action(&["~/deep2"], true).is_ok());
}

#[test]
fn every_path_argument_must_hold_paths() {
    let (_folder, top, paths) = tree();
    let of = |json: &str| {
        paths.of_arguments(&json.parse().unwrap(), &["from".into(), "to".into()], true)
    };
    assert_eq!(
        of(r#"{"from": ["a", "b"], "to": "c"}"#).unwrap(),
        ["a", "b", "c"].map(|name| format!("{top}/app/{name}"))
    );
    for json in
        [r#"{"from": "a"}"#, r#"{"from": [], "to": "c"}"#, r#"{"from": ["a", 1], "to": "c"}"#]
    {
        assert!(of(json).is_err(), "{json}");
    }
}

#[test]
fn a_store_outside_the_home_is_protected() {
    let (_folder, top, _) = tree();
    let paths = Home::at(format!("{top}/other"))
        .with_store(format!("sqlite:{top}/app/s.db"))
        .paths()
        .unwrap();
    assert!(paths.for_action(&[format!("{top}/app/s.db-wal")], false).is_err());
    assert!(paths.for_action(&[format!("{top}/app/s.txt")], false).is_ok());
}

#[test]
fn a_final_link_is_touched_where_it_lies_and_where_it_leads() {
    let (_folder, top, paths) = tree();
    symlink(format!("{top}/app/rc"), format!("{top}/other/.rc")).unwrap();
    symlink(format!("{top}/app"), format!("{top}/other/shortcut")).unwrap();
    let keyring = Keyring::generate().unwrap();
    let grant = Grant::to("lead").scopes(["move"]).ttl(Duration::from_secs(600));
    let token = keyring.mint("alice", grant.workspace(format!("{top}/app"))).unwrap().expose();
    let allows = |path: &str| {
        let (touched, resolver) = (paths.for_action(&[path], true).unwrap(), paths.resolver());
        let action = Action::new("move").paths(&touched).resolver(&resolver);
        Verifier::stateless(&keyring).authorize(&token, &action).is_ok()
    };
    assert!(!allows("~/.rc"));
    assert!(!allows("door"));
    assert!(allows("~/shortcut"));
    assert!(allows("~/shortcut/rc"));
}

#[test]
fn a_link_in_a_folder_with_no_name_in_utf8_reaches_nothing_protected() {
    let (_folder, top, paths) = tree();
    let paths = paths.protect(format!("{top}/other").as_ref()).unwrap();
    let unnamed = std::path::Path::new(&top).join(OsStr::from_bytes(b"app/\xff"));
    fs::create_dir(&unnamed).unwrap();
    symlink(&unnamed, format!("{top}/app/folder")).unwrap();
    symlink(format!("{top}/other/keyring.json"), unnamed.join("link")).unwrap();
    let guard = |path: &str| paths.guard(&[path.into()].into(), false).map_err(|it| it.reason());
    assert_eq!(["folder/link", "file"].map(guard), [Err(Reason::Workspace), Ok(())]);
}
