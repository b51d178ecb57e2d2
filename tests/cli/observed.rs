//! A user's program or module is keyed by what it really read.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;
use crate::torch::gru_project;

/// A project in `lab/` whose fit is a shell script. Its predictions fail, and its fit is cached.
fn with_fit(script: &str) -> Project {
    let project = Project::new();
    project.write("lab/quiz.csv", quiz(5, 1, true));
    project.write("lab/fit.sh", script);
    let model = "kind = 'command', fit = ['sh', 'fit.sh'], predict = ['false']";
    project.write("lab/e.toml", format!("{QUIZ}\n[[run]]\nset.model = {{ {model} }}"));
    project
}

#[track_caller]
fn fits_with(project: &Project, folder: &str, variables: &[(&str, &str)]) -> bool {
    let outcome = project.cb_with(&format!("run {folder}/e.toml --out out"), variables).expect(1);
    !project.report("out", outcome).ran("fit").is_empty()
}

#[track_caller]
fn fits(project: &Project) -> bool {
    fits_with(project, "lab", &[])
}

#[test]
fn an_edit_to_a_file_that_was_read_reruns_the_fit_wherever_the_file_is() {
    let project = with_fit("name=ra; cat ${name}te.txt ../outside.txt link.txt");
    let read = ["lab/rate.txt", "outside.txt", "target.txt"];
    read.iter().chain(&["lab/notes.txt"]).for_each(|file| project.write(file, "1"));
    symlink(project.path("target.txt"), project.path("lab/link.txt")).unwrap();
    assert!(fits(&project));

    project.write("lab/notes.txt", "2");
    project.write("lab/new.txt", "2");
    assert!(!fits(&project));
    for file in read {
        project.write(file, "2");
        assert!(fits(&project), "{file}");
        project.write(file, "1");
        assert!(!fits(&project), "{file}");
    }
}

#[test]
fn a_new_file_reruns_a_fit_that_looked_for_it_or_listed_its_folder() {
    let project = with_fit("test -e optional.txt; ls shards");
    project.write("lab/shards/1.txt", "");
    assert!(fits(&project));
    for file in ["lab/optional.txt", "lab/shards/2.txt"] {
        project.write(file, "");
        assert!(fits(&project) && !fits(&project), "{file}");
    }
}

#[test]
fn a_variable_that_is_read_and_another_program_on_the_path_rerun_it() {
    let project = with_fit("echo $DEPTH; helper");
    let path_to = |folder: &str| {
        let helper = format!("{folder}/helper");
        fs::create_dir(project.path(folder)).unwrap();
        fs::copy("/bin/true", project.path(&helper)).unwrap();
        format!("{}:{}", project.path(folder).display(), std::env::var("PATH").unwrap())
    };
    let [first, second] = ["first", "second"].map(path_to);
    let fits = |variables: &[(&str, &str)]| fits_with(&project, "lab", variables);
    assert!(fits(&[("PATH", &first)]));
    assert!(!fits(&[("PATH", &format!("/nowhere:{first}")), ("UNRELATED", "1")]));
    assert!(fits(&[("PATH", &first), ("DEPTH", "4")]));
    assert!(fits(&[("PATH", &second)]));
}

#[test]
fn a_moved_project_is_still_cached() {
    let project = with_fit("cat rate.txt");
    project.write("lab/rate.txt", "1");
    assert!(fits(&project));
    fs::rename(project.path("lab"), project.path("moved")).unwrap();
    assert!(!fits_with(&project, "moved", &[]));
}

#[test]
fn files_that_may_hold_secrets_are_in_the_key_and_not_in_the_model() {
    let project = with_fit("cat .env ../token public.txt > /dev/null");
    project.write("lab/.env", "hidden-secret");
    project.write("token", "private-secret");
    project.write("lab/public.txt", "public-text");
    fs::set_permissions(project.path("token"), fs::Permissions::from_mode(0o600)).unwrap();
    assert!(fits(&project));
    project.write("token", "private-secret, renewed");
    assert!(fits(&project));

    for file in ["lab/.env", "token", "lab/public.txt"] {
        fs::remove_file(project.path(file)).unwrap();
    }
    assert!(project.any_file_contains("public-text") && !project.any_file_contains("-secret"));
}

#[test]
#[ignore = "needs PyTorch"]
fn a_module_reruns_for_each_way_of_reading_and_its_saved_model_has_the_files() {
    let reads = "import os, runpy, sys, pyarrow.parquet\n\
                 sys.path.append('packages/site-packages')\n\
                 import installed\n\
                 try:\n    import optional\nexcept ImportError:\n    pass\n\
                 SHIFT = runpy.run_path('by_path.py')['SHIFT'] + float(os.getenv('sh' + 'ift', 0))\n\
                 SHIFT += pyarrow.parquet.read_table('native.parquet').num_rows / 1000\n\
                 class Net";
    let project = gru_project(&[("class Net", reads), ("return logits", "return logits + SHIFT")]);
    project.write("by_path.py", "SHIFT = 0.1");
    project.write("packages/site-packages/installed.py", "VERSION = 1");
    let write_parquet = |rows: u32| {
        project.cb(&format!("data simulate --rows {rows} --learners 10 --out sim{rows}")).expect(0);
        fs::copy(
            project.path(format!("sim{rows}/participant_data/train.parquet")),
            project.path("native.parquet"),
        )
        .unwrap();
    };
    write_parquet(200);
    let fits = |variables: &[_]| {
        let outcome = project.cb_with("run e.toml --out out --set train.epochs=1", variables);
        !project.report("out", outcome.expect(0)).ran("fit").is_empty()
    };
    assert!(fits(&[]) && !fits(&[("unrelated", "1")]) && fits(&[("shift", "0.1")]));
    for (file, code) in [
        ("by_path.py", "SHIFT = 0.2"),
        ("packages/site-packages/installed.py", "VERSION = 20"),
        ("optional.py", ""),
    ] {
        project.write(file, code);
        assert!(fits(&[]), "{file}");
    }
    write_parquet(300);
    assert!(fits(&[]));

    for file in ["net.py", "by_path.py", "native.parquet"] {
        fs::remove_file(project.path(file)).unwrap();
    }
    let variables = [("PYTHONPATH", project.path("packages/site-packages"))];
    let mut predict = project.command("predict --model out/models --input quiz.csv --output p.csv");
    Outcome::from(predict.envs(variables).output().unwrap()).expect(0);
}
