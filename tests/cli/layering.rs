//! Imports run one way. `docs/architecture.md` explains the layers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::source::graph::{ModuleGraph, ModulePath};
use crate::support::Project;

/// The members of each folder that has subfolders, highest first. One may import only later ones.
const LAYERS: [(&str, &str); 5] = [
    (
        "",
        "cli server api pipeline experiment steps report track models llm nn features content eval data dataset \
         engine observe sweep remote config files json messages error native linux rng",
    ),
    ("pipeline", "results run model data"),
    (
        "models",
        "kinds support saved candidates registry api footprint interpreter kept_loss parameters \
         record search_space sources",
    ),
    ("nn", "vision pretrained train layers kernels"),
    (
        "data",
        "config propose catalogue query prepare formats images vectors export simulator raw io options",
    ),
];

/// The imports among the members of one folder, each with an example. Its `mod.rs` is a member.
type Imports = BTreeMap<(String, String), String>;

fn imports_by_folder(graph: &ModuleGraph) -> BTreeMap<String, Imports> {
    let mut folders = BTreeMap::<_, Imports>::new();
    for (from, dependencies) in graph.dependencies() {
        for to in dependencies {
            let depth = from.iter().zip(&to).take_while(|(left, right)| left == right).count();
            let member = |path: &ModulePath| path.get(depth).map_or("mod", |name| name).to_owned();
            let example = format!("{} depends on {}", from.join("::"), to.join("::"));
            let folder = folders.entry(from[..depth].join("::")).or_default();
            folder.entry((member(&from), member(&to))).or_insert(example);
        }
    }
    folders
}

/// The imports that lie on a cycle.
fn cyclic(imports: &Imports) -> impl Iterator<Item = &String> {
    let reaches = |start: &String, goal: &String| {
        let (mut reached, mut stack) = (BTreeSet::new(), vec![start]);
        while let Some(member) = stack.pop() {
            let next = imports.keys().filter(|(from, _)| from == member).map(|(_, to)| to);
            stack.extend(next.filter(|to| reached.insert(*to)));
        }
        reached.contains(goal)
    };
    imports.iter().filter(move |((from, to), _)| reaches(to, from)).map(|(_, example)| example)
}

fn violations(source: &Path, layers: &[(&str, &str)]) -> Vec<String> {
    let mut found = Vec::new();
    for (folder, imports) in imports_by_folder(&ModuleGraph::read(source).unwrap()) {
        found.extend(cyclic(&imports).map(|example| format!("cycle: {example}")));
        let Some((_, order)) = layers.iter().find(|(name, _)| *name == folder) else { continue };
        // A member that is not listed is a shared helper, below all that are.
        let depth = |member| order.split(' ').position(|name| name == member).unwrap_or(usize::MAX);
        let upward = imports.iter().filter(|((from, to), _)| depth(to) < depth(from));
        found.extend(upward.map(|(_, example)| format!("higher layer: {example}")));
    }
    found
}

#[test]
fn no_module_imports_from_a_higher_layer_or_in_a_cycle() {
    let found = violations(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &LAYERS);
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

#[test]
fn cycles_and_imports_from_a_higher_layer_are_found() {
    let check = |a: &str, b: &str| {
        let project = Project::new();
        project.write("lib.rs", "mod high; mod low;");
        project.write("high.rs", "pub fn top() {}");
        project.write("low/mod.rs", "mod a; mod b; pub use a::A;");
        project.write("low/a.rs", format!("pub struct A; {a}"));
        project.write("low/b.rs", format!("pub struct B; {b}"));
        violations(&project.path(""), &[("", "high low")])
    };
    let cycle = ["cycle: low::a depends on low::b", "cycle: low::b depends on low::a"];
    assert!(check("", "use super::A;").is_empty());
    assert_eq!(check("use super::b::B;", "use super::A;"), cycle);
    assert_eq!(check("", "impl super::A { fn method() {} }"), cycle);
    assert_eq!(
        check("fn f() { crate::high::top() }", ""),
        ["higher layer: low::a depends on high"]
    );
}
