//! A `command` model is keyed by the local source files that it loads.

use serde_json::Value;

use crate::support::*;

/// The files that a fit with these `model` keys is keyed by and saves, out of `files`.
fn keyed_files(keys: &str, files: &[(&str, &str)]) -> String {
    let project = Project::new();
    project.write("lab/quiz.csv", quiz(5, 1, true));
    let unrelated = [("plots.py", ""), ("nets/unused.py", ""), ("fit.txt", "")];
    for (name, code) in files.iter().chain(&unrelated) {
        project.write(&format!("lab/{name}"), code);
    }
    let model = format!("kind = 'command', predict = ['false', {keys}");
    project.write("lab/e.toml", format!("{QUIZ}\n[[run]]\nset.model = {{ {model} }}"));
    project.cb("run lab/e.toml --out out").expect(1);
    let lists = project.cache_entries("artifacts").into_iter();
    let list =
        lists.filter_map(|entry| std::fs::read(entry.join("files/sources.json")).ok()).next();
    let names: Vec<Value> = serde_json::from_slice(&list.unwrap()).unwrap();
    Vec::from_iter(names.iter().map(|name| name.as_str().unwrap())).join(" ")
}

#[test]
fn python_modules_are_found_however_they_are_imported() {
    let main = "import os, layers as l\n# import plots\nfrom nets import (\n  gru,\n  lstm,\n)\n\
                print('plots')\nimportlib.import_module('extra.late')\n\
                sys.path.insert(0, str(Path(__file__).parent.parent / 'lib'))\nimport shared";
    let files = [
        ("model.py", main),
        ("layers.py", "def f():\n    from cells import Cell"),
        ("cells.py", "import layers"),
        ("nets/__init__.py", ""),
        ("nets/gru.py", "from . import base\nfrom .ops.norm import f"),
        ("nets/lstm.py", ""),
        ("nets/base.py", ""),
        ("nets/ops/norm.py", "from ..maths import g"),
        ("nets/maths.py", ""),
        ("extra/late.py", ""),
        ("../lib/shared.py", ""),
    ];
    assert_eq!(
        keyed_files("'model.py', 'fit']", &files),
        "../lib/shared.py cells.py extra/late.py layers.py model.py nets/__init__.py nets/base.py \
         nets/gru.py nets/lstm.py nets/maths.py nets/ops/norm.py"
    );
}

#[test]
fn modules_in_arguments_and_parameters_and_other_languages_are_found() {
    let package = [("pkg/__init__.py", ""), ("pkg/__main__.py", "import half"), ("half.py", "")];
    assert_eq!(keyed_files("'-m', 'half']", &package), "half.py");
    assert_eq!(keyed_files("'-m', 'pkg']", &package), "half.py pkg/__init__.py pkg/__main__.py");
    assert_eq!(keyed_files("'-c', 'import half; half.main()']", &package), "half.py");
    assert_eq!(keyed_files("], params = { network = 'half' }", &package), "half.py");
    let scripts = [
        ("run.sh", ". \"$HERE/lib.sh\"\nRscript r/model.R"),
        ("lib.sh", ""),
        ("r/model.R", "source('utils.R')"),
        ("utils.R", ""),
    ];
    assert_eq!(keyed_files("'run.sh']", &scripts), "lib.sh r/model.R run.sh utils.R");
}

#[test]
fn an_edit_to_a_loaded_file_reruns_the_model_and_an_edit_to_another_does_not() {
    let project = Project::new();
    project.write("quiz.csv", quiz(5, 1, true));
    project.write("model.sh", ". ./rate.sh");
    project.write("rate.sh", "exit 3");
    project.write("other.sh", "");
    let model = "kind = 'command', predict = ['sh', 'model.sh']";
    project.write("e.toml", format!("{QUIZ}\n[[run]]\nset.model = {{ {model} }}"));
    let fits = || project.run_with_status("", 1).ran("fit").len();
    assert_eq!(fits(), 1);
    project.write("other.sh", "exit 4");
    assert_eq!(fits(), 0);
    project.write("rate.sh", "exit 5");
    assert_eq!(fits(), 1);
}
