//! Hashes each module with all that it depends on, so that an edit reruns only what it can affect.
//!
//! A fingerprint has the tokens of each file reached through imports and paths, the files that they
//! `include_str!`, the `impl` blocks of reached types, and the locked version and features of each
//! library that they name. It leaves out comments, formatting, visibility and tests, and `engine`,
//! `error` and config parsing, which decide when a step runs but not its result.

use std::collections::{BTreeMap, BTreeSet};

use super::graph::{ModuleGraph, ModulePath};

/// Whether a module can change what a step computes. The rest decide when and where a step runs,
/// word its errors, or parse settings whose values are in its key anyway.
fn affects_results(module: &ModulePath) -> bool {
    match Vec::from_iter(module.iter().map(String::as_str))[..] {
        ["config", "bounds"] => true,
        ["config" | "engine" | "error" | "messages", ..] => false,
        // A step adds this one itself, where its settings use it.
        ["eval", "monitored"] => false,
        _ => true,
    }
}

/// Each module's hash, by the name that `module_path!()` gives it.
///
/// `libraries` holds pairs of an identifier and a version. A version counts for the modules that
/// use its identifier.
pub fn fingerprints(
    graph: &ModuleGraph,
    libraries: &[(String, String)],
) -> BTreeMap<String, String> {
    let own_hash = |path: &ModulePath| {
        let module = &graph.modules[path];
        let mut hasher = module.tokens.clone();
        // A re-export can be pointed at another item without any change to this module's tokens.
        hasher.update(format!("{:?}", graph.imports(path)).as_bytes());
        for (_, version) in libraries.iter().filter(|(name, _)| module.identifiers.contains(name)) {
            hasher.update(version.as_bytes());
        }
        hasher.finalize()
    };
    let hashes = BTreeMap::from_iter(graph.modules.keys().map(|path| (path, own_hash(path))));
    let dependencies = graph.dependencies();
    let fingerprint = |path: &ModulePath| {
        let mut hasher = blake3::Hasher::new();
        for module in reachable(path, &dependencies) {
            hasher.update(hashes[module].as_bytes());
        }
        (format!("cb::{}", path.join("::")), hasher.finalize().to_string())
    };
    graph.modules.keys().map(fingerprint).collect()
}

/// The modules that are hashed into the fingerprint of `start`, including itself.
pub fn reachable<'a>(
    start: &'a ModulePath,
    dependencies: &'a BTreeMap<ModulePath, BTreeSet<ModulePath>>,
) -> BTreeSet<&'a ModulePath> {
    let (mut reached, mut stack) = (BTreeSet::from([start]), vec![start]);
    while let Some(module) = stack.pop() {
        let next = dependencies[module].iter().filter(|next| affects_results(next));
        stack.extend(next.filter(|next| reached.insert(next)));
    }
    reached
}
