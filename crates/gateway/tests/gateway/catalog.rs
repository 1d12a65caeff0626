//! Reading a catalog.

use subgrant_gateway::{Catalog, CatalogError};

#[test]
fn a_mistake_names_its_line_and_cause() {
    let cases = [
        ("[tool.read]", 1, "unknown field `tool`"),
        ("[tools.read]\nteir = 1", 2, "unknown field `teir`"),
        ("[tools.read]\r\n\r\npath = [\"p\"]", 3, "unknown field `path`"),
        ("[tools.read]\npaths = \"p\"", 2, "sequence"),
        ("[tools.read]\ntier = 256", 2, "256"),
        ("[tools.read]\ncost = 0.1", 2, "string"),
        ("[tools.read]\ncost = \"-2\"", 2, "-2"),
        ("[tools.read]\nscope = \"fs.*\"", 2, "one name"),
        ("[tools.read]\n[tools.read]", 2, "duplicate"),
        ("[tools.fs.read]", 1, "unknown field `read`"),
        ("\n[tools.read]\ndefault_path = \".\"", 2, "needs an argument"),
        ("\n[tools.read]\nbase = \"/w\"", 2, "only a route"),
        ("\n[tools.\"prompts/x\"]", 2, "another kind"),
        ("\n[resources.\"a://*/b\"]", 2, "only end"),
        ("\n[resources.\"a://b c\"]", 2, "%20"),
        (
            "[routes]\n\"DELETE /f\" = { scope = \"a\", paths = [\"dir\"], default_path = \"/t\" }",
            2,
            "a capture",
        ),
        (
            "[routes]\n\"POST /{d}\" = { scope = \"a\", paths = [\"d\"], globs = [\"g\"] }",
            2,
            "a capture",
        ),
        ("[routes]\n\"PUT /{{d}}\" = { scope = \"a\", paths = [\"d\"] }", 2, "a capture"),
        (
            "[routes]\n\"GET /a\" = { scope = \"a\" }\n\"GET /a/\" = { scope = \"b\" }",
            3,
            "final slash",
        ),
        ("\n[routes.\"get /a\"]\nscope = \"a\"", 2, "capitals"),
        ("\n[routes.\"GET /a\"]", 2, "needs a scope"),
        ("\n[routes.\"GET /a/:id\"]\nscope = \"a\"", 2, "{name}"),
        ("\n[routes.\"GET /a/*\"]\nscope = \"a\"", 2, "{*name}"),
        (
            "[routes.\"GET /{a}\"]\nscope = \"a\"\n[routes.\"GET /{b}\"]\nscope = \"b\"",
            3,
            "conflict",
        ),
    ];
    for (text, expected, words) in cases {
        let Err(CatalogError::Invalid { line, why, .. }) = text.parse::<Catalog>() else {
            panic!("{text} parsed")
        };
        assert!(line == expected && why.contains(words), "{text}: line {line}: {why}");
    }
}

#[test]
fn a_route_has_at_most_25_captures() {
    let with = |count| {
        let path: String = (0..count).map(|index| format!("/{{p{index}}}")).collect();
        format!("[routes.\"GET {path}\"]\nscope = \"a\"").parse::<Catalog>()
    };
    with(25).unwrap();
    assert!(with(26).unwrap_err().to_string().contains("at most 25 captures"));
}

#[test]
fn the_example_catalogs_load() {
    let examples =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/catalogs")).unwrap();
    let loaded: Vec<_> =
        examples.map(|file| Catalog::load(&file.unwrap().path()).unwrap()).collect();
    assert!(loaded.len() >= 2);
}

#[test]
fn a_mistake_shows_no_credential_or_control_character() {
    let (_, token) = crate::setup("", |grant| grant.scopes(["*"]));
    let text = format!("[tools.a]\n\"\\u001b {token}\" = 1");
    let error = text.parse::<Catalog>().unwrap_err().to_string();
    assert!(error.contains("[redacted]") && !error.contains('\u{1b}'), "{error}");
}
