//! An edit reruns what it can affect, and nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::source::fingerprint::{fingerprints, reachable};
use crate::source::graph::{ModuleGraph, ModulePath};
use crate::support::Project;

const CRATE: [(&str, &str); 13] = [
    ("lib.rs", "mod engine; mod models; mod nn;"),
    ("engine.rs", "pub const JOB: u8 = 4;"),
    ("models/mod.rs", "mod a; mod b; mod c; mod shared;"),
    ("models/shared.rs", "use crate::{engine::JOB, nn::{Layer, Loss as _}}; const S: u8 = 1;"),
    (
        "models/a.rs",
        "/// Old.\nfn f() { super::shared::g(1) }\n#[cfg(test)]\nmod tests { fn old() {} }",
    ),
    (
        "models/b.rs",
        "#[serde(with = \"crate::nn::train\")] fn f() { rand::draw(include_str!(\"prompt.tera\")) }",
    ),
    ("models/c.rs", "use crate::nn; mod inner { fn f() { call!(super::nn::train(2)) } }"),
    ("models/prompt.tera", "Which bird?"),
    (
        "nn/mod.rs",
        "mod layer; mod loss; mod methods; mod train;
         pub use layer::Layer; pub use loss::Loss; pub use train::train;",
    ),
    ("nn/layer.rs", "pub struct Layer([u8; 3]); pub struct Other;"),
    ("nn/loss.rs", "pub trait Loss { fn loss() -> u8 { 5 } }"),
    ("nn/methods.rs", "use super::Layer; impl Layer { fn width() -> u8 { 6 } }"),
    ("nn/train.rs", "pub fn train(_: u8) -> u8 { 7 }"),
];

fn table(project: &Project, rand_version: &str) -> BTreeMap<String, String> {
    let graph = ModuleGraph::read(&project.path("")).unwrap();
    fingerprints(&graph, &[("rand".into(), rand_version.into())])
}

/// The models of [`CRATE`] whose fingerprints change with an edit and a library's version.
fn changed_models(file: &str, from: &str, to: &str, rand_version: &str) -> String {
    let project = Project::new();
    CRATE.iter().for_each(|(file, code)| project.write(file, code));
    let before = table(&project, "1");
    project.edit(file, from, to);
    let after = table(&project, rand_version);
    let models = ["a", "b", "c::inner"].into_iter();
    let changed = models.filter(|name| {
        let path = format!("cb::models::{name}");
        before[&path] != after[&path]
    });
    Vec::from_iter(changed).join(" ")
}

#[test]
fn an_edit_changes_the_fingerprints_of_the_code_that_can_reach_it() {
    for (file, from, to, expected) in [
        ("models/a.rs", "g(1)", "g(9)", "a"),
        ("models/shared.rs", "= 1", "= 9", "a"),
        ("models/prompt.tera", "bird", "moth", "b"),
        ("nn/layer.rs", "3", "9", "a"),
        ("nn/loss.rs", "5", "9", "a"),
        ("nn/methods.rs", "6", "9", "a"),
        ("nn/train.rs", "7", "9", "b c::inner"),
        ("nn/mod.rs", "layer::Layer", "layer::Other as Layer", "a"),
    ] {
        assert_eq!(changed_models(file, from, to, "1"), expected, "{file}: {to}");
    }
    assert_eq!(changed_models("models/a.rs", "Old", "New", "2"), "b");
}

#[test]
fn comments_tests_visibility_and_scheduling_change_no_fingerprint() {
    for (file, from, to) in [
        ("engine.rs", "= 4", "= 9"),
        ("models/a.rs", "/// Old.", "/// New.\n\n// More."),
        ("models/a.rs", "fn old", "fn new"),
        ("models/a.rs", "fn f", "pub(crate) fn f"),
        ("models/mod.rs", "mod b;", "pub mod b; mod d {}"),
        ("nn/mod.rs", "pub use loss", "pub use layer::Other; pub use loss"),
    ] {
        assert_eq!(changed_models(file, from, to, "1"), "", "{file}: {to}");
    }
}

#[test]
fn a_glob_import_of_our_own_module_is_refused() {
    let project = Project::new();
    project.write("lib.rs", "mod a { use super::*; }");
    let error = ModuleGraph::read(&project.path("")).err().unwrap();
    assert!(format!("{error:#}").contains("`use super::*` hides what is used"));
}

/// This crate's own dependencies.
struct Dependencies(BTreeMap<ModulePath, BTreeSet<ModulePath>>);

impl Dependencies {
    fn read() -> Self {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        Self(ModuleGraph::read(&source).unwrap().dependencies())
    }

    /// The modules in the key of a step whose code is in `roots`.
    fn key(&self, roots: &[&str]) -> BTreeSet<String> {
        let paths =
            Vec::from_iter(roots.iter().map(|root| root.split("::").map(Into::into).collect()));
        let modules = paths.iter().flat_map(|root| reachable(root, &self.0));
        modules.map(|module| module.join("::")).collect()
    }

    /// The modules directly inside a folder, or inside its subfolders.
    fn below(&self, folder: &str, depth: usize) -> Vec<String> {
        let names = self.0.keys().filter(|path| path.len() == depth).map(|path| path.join("::"));
        names.filter(|name| name.starts_with(folder)).collect()
    }
}

fn assert_key(key: &BTreeSet<String>, includes: &[&str], excludes: &[&str]) {
    let has = |prefix: &str| key.iter().any(|module| module.starts_with(prefix));
    includes.iter().for_each(|prefix| assert!(has(prefix), "{prefix} is not in {key:#?}"));
    excludes.iter().for_each(|prefix| assert!(!has(prefix), "{prefix} is in {key:#?}"));
}

#[test]
fn a_fit_is_keyed_by_its_own_model_and_by_no_other() {
    let dependencies = Dependencies::read();
    let fit = |kind: &str| dependencies.key(&["steps::fit", &format!("models::kinds::{kind}")]);
    assert_key(
        &fit("classical::bkt"),
        &["models::kinds::classical::bkt", "models::support::classical", "dataset::split"],
        &["models::kinds::classical::elo", "nn::layers", "nn::kernels", "llm", "data::", "eval"],
    );
    assert_key(
        &fit("sequence::sakt"),
        &["nn::train::optimiser", "nn::train::batching", "nn::kernels::attention", "rng"],
        &["models::kinds::sequence::akt", "nn::pretrained::bert", "cb_runtime::features::user"],
    );
    assert_key(&fit("sequence::dkt"), &["nn::kernels::lstm"], &["nn::kernels::attention"]);
}

#[test]
fn each_step_is_keyed_by_the_code_that_it_runs() {
    let dependencies = Dependencies::read();
    let step = |name: &str| dependencies.key(&[&format!("steps::{name}")]);
    assert_key(&step("prepare"), &["data::formats", "data::io"], &["data::simulator", "models"]);
    assert_key(&step("features"), &["cb_runtime::features::user"], &["data::", "models", "nn"]);
    assert_key(&step("score"), &["eval::metric", "data::export"], &["data::formats", "models"]);
    assert_key(&step("audit"), &["eval::audit", "cb_runtime::features::user"], &["models::kinds"]);
}

#[test]
fn http_clients_and_the_report_are_in_no_key_of_a_computation() {
    let dependencies = Dependencies::read();
    let mut roots =
        [dependencies.below("steps", 2), dependencies.below("models::kinds", 4)].concat();
    // This step is the one that sends requests. Its replies are cached apart from it.
    roots.retain(|root| root != "steps::ask");
    let key = dependencies.key(&Vec::from_iter(roots.iter().map(String::as_str)));
    let unrelated = ["remote::hub", "remote::http", "llm::client", "track", "report", "pipeline"];
    assert_key(&key, &["models::kinds::sequence::dkt", "steps::fit"], &unrelated);
}
