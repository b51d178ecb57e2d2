#[path = "../../build/fingerprint.rs"]
mod fingerprint;

use crate::support::Project;

#[test]
fn an_edit_changes_the_fingerprints_of_the_code_that_can_reach_it() {
    let project = Project::new();
    for (file, code) in [
        ("models/mod.rs", "mod a; mod b;"),
        ("models/shared.rs", "use crate::{engine::Job, nn::{layers, train}}; const S: u8 = 1;"),
        (
            "models/a.rs",
            "/// Old.\nfn f() { super::shared::g(1) }\n#[cfg(test)]\nmod tests { fn old() {} }",
        ),
        ("models/b.rs", "fn f() { rand::draw(2) }"),
        ("nn/layers.rs", "const N: u8 = 3;"),
        ("engine/mod.rs", "const E: u8 = 4;"),
    ] {
        project.write(file, code);
    }
    let table = |version: &str| {
        fingerprint::fingerprints(&project.path(""), &[("rand".into(), version.into())]).unwrap()
    };
    let differences = |before: std::collections::BTreeMap<String, String>, version| {
        let changed = table(version).into_iter().filter(|(unit, hash)| before[unit] != *hash);
        changed
            .map(|(unit, _)| unit.rsplit("::").next().unwrap().to_owned())
            .collect::<Vec<_>>()
            .join(" ")
    };
    for (file, from, to, expected) in [
        ("models/a.rs", "g(1)", "g(9)", "a"),
        ("models/shared.rs", "= 1", "= 9", "a shared"),
        ("nn/layers.rs", "= 3", "= 9", "a shared nn"),
        ("engine/mod.rs", "= 4", "= 9", "engine"),
        ("models/a.rs", "/// Old.", "/// New.\n\n// More.", ""),
        ("models/a.rs", "fn old", "fn new", ""),
        ("models/mod.rs", "mod b;", "mod b; mod c;", ""),
    ] {
        let before = table("1");
        project.edit(file, from, to);
        assert_eq!(differences(before, "1"), expected, "{file}: {to}");
    }
    assert_eq!(differences(table("1"), "2"), "b");
}
