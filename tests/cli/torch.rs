//! `kind = "torch"`, with the real PyTorch in the `python3` on the PATH.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use crate::faults::has_checkpoint;
use crate::support::*;

const RUN: &str = "[[run]]\nname = 'net'\n\
                   set.model = { kind = 'torch', module = 'net.py:Net', params.width = 8 }\n";

/// The shipped GRU as `net.py`, with each `(from, to)` replaced.
pub fn gru_project(edits: &[(&str, &str)]) -> Project {
    let project = Project::new();
    project.write("quiz.csv", quiz(60, 20, true));
    project.write("e.toml", format!("{QUIZ}\n[set.train]\nepochs = 3\nbatch_size = 8\n{RUN}"));
    project.write("net.py", fs::read(repo_path("examples/torch/gru.py")).unwrap());
    edits.iter().for_each(|(from, to)| project.edit("net.py", from, to));
    project
}

#[test]
#[ignore = "needs PyTorch"]
fn a_module_is_trained_audited_saved_and_applied_to_a_new_file() {
    let project = gru_project(&[("class Net", "print('imported')\nclass Net")]);
    let report = project.run("--set train.epochs=30 --set train.lr=0.02");
    let run = report.run("net");
    assert_eq!(run["audit"], "causal");
    assert_contains(run["interpreter"].as_str().unwrap(), &["Python 3.", "PyTorch 2."]);
    assert!(report.val("net", "auc") > 0.65, "{run:#}");
    assert!((3..30).contains(&run["curve"]["val_loss"].as_array().unwrap().len()), "{run:#}");
    // The smoke test, the fit and its reload, one process for each held-out split, and the trace.
    assert_eq!(project.logs().lines().filter(|line| *line == "imported").count(), 6);
    assert!(!project.path("__pycache__").exists());

    fs::remove_file(project.path("net.py")).unwrap();
    fs::rename(project.path("out/models"), project.path("moved")).unwrap();
    project.cb("predict --model moved --input quiz.csv --output p.parquet").expect(0);
    let again = read_predictions(&project.path("p.parquet"));
    for scored in report.predictions("net") {
        let is_same =
            |row: &&Predicted| (&row.learner, row.position) == (&scored.learner, scored.position);
        assert!((again.iter().find(is_same).unwrap().p_correct - scored.p_correct).abs() < 1e-5);
    }
}

#[test]
#[ignore = "needs PyTorch"]
fn a_random_attribute_and_a_sparse_embedding_simply_work() {
    let layers = "self.mixing = __import__('torch').randn(width, width)\n        \
                  self.offset = nn.Embedding(sizes.concepts, 1, sparse=True)\n        self.gru =";
    let project = gru_project(&[
        ("self.gru =", layers),
        ("F.pad(state,", "F.pad(state @ self.mixing,"),
        ("return logits", "return logits + self.offset(batch.concept)[..., 0]"),
    ]);
    let report = project.run("--set seeds=[1] --set train.epochs=15 --set train.lr=0.02");
    let curve = report.run("net")["curve"]["val_loss"].as_array().unwrap();
    let best = curve.iter().filter_map(|loss| loss.as_f64()).fold(f64::MAX, f64::min);
    assert!((report.val("net", "log_loss") - best).abs() < 1e-4);
    assert!(report.val("net", "auc") > 0.65);
}

#[test]
#[ignore = "needs PyTorch"]
fn a_forgotten_shift_is_reported_before_the_fit_and_marked_as_a_leak() {
    let project = gru_project(&[("F.pad(state, (0, 0, 1, 0))[:, :-1]", "state")]);
    let report = project.run_with_status("", 1);
    assert_eq!(report.run("net")["audit"], "leaks");
    let (before_fit, _) = report.outcome.stderr.split_once("s  fit ").unwrap();
    assert_contains(before_fit, &["warning: net: the module leaks", "shift"]);
}

#[test]
#[ignore = "needs PyTorch"]
fn only_an_edit_to_a_file_that_is_really_imported_reruns_it() {
    let imports = "import importlib, pathlib, sys\n\
                   sys.path.append(str(pathlib.Path(__file__).parent / 'lib'))\n\
                   if __name__ == '__main__':\n    import unrelated\nclass Net";
    let scaled = "return logits * importlib.import_module('sca' + 'le').FACTOR";
    let project = gru_project(&[("class Net", imports), ("return logits", scaled)]);
    project.write("lib/scale.py", "FACTOR = 1.0");
    project.write("unrelated.py", "");
    let first = project.run("").predictions("net");

    project.write("unrelated.py", "x = 1");
    assert_eq!(project.run("").json["steps"]["ran"], 0);
    project.write("lib/scale.py", "FACTOR = 0.5");
    assert_ne!(project.run("").predictions("net"), first);

    fs::remove_file(project.path("lib/scale.py")).unwrap();
    project.write("lib/scale/__init__.py", "FACTOR = 1.0");
    assert_eq!(project.run("").predictions("net"), first);
    fs::remove_dir_all(project.path("lib")).unwrap();
    project.cb("predict --model out/models --input quiz.csv --output p.csv").expect(0);
}

#[test]
#[ignore = "needs PyTorch"]
fn killed_in_mid_epoch_it_resumes_to_the_same_predictions() {
    // The three random generators, a buffer, and a pause that leaves time for a checkpoint.
    let noisy = "__import__('time').sleep(0.03)\n        \
                 if self.training:\n            \
                 noise = __import__('random').random() + __import__('numpy').random.rand()\n            \
                 self.bias += 0.01 * noise\n        \
                 return F.dropout(logits, 0.2, self.training) + self.bias";
    let buffer = "self.register_buffer('bias', Tensor([0]))\n        self.gru =";
    let [reference, project] =
        [(); 2].map(|()| gru_project(&[("return logits", noisy), ("self.gru =", buffer)]));
    let flags = "--set train.batch_size=1 --set train.patience=3";
    for (signal, epoch) in [(Signal::INT, "epoch 1:"), (Signal::KILL, "epoch 2:")] {
        let mut coordinator = project.start(flags);
        eventually("a checkpoint", || project.logs().contains(epoch) && has_checkpoint(&project));
        kill_process(Pid::from_child(&coordinator), signal).unwrap();
        coordinator.wait().unwrap();
        eventually("Python to end", || project.processes("-u").is_empty());
    }
    assert_eq!(project.run(flags).reproducible_parts(), reference.run(flags).reproducible_parts());
    assert_eq!(project.logs().matches("resuming at epoch").count(), 2);
}

#[test]
#[ignore = "needs PyTorch"]
fn a_pruned_sweeps_winner_matches_a_plain_run_of_its_settings() {
    let project = gru_project(&[]);
    let plain = project.run("--set train.lr=0.02").predictions("net");
    let sweep = "sweep = { prune = true, params.'train.lr' = [0.02, 1e-6] }";
    project.write("e.toml", project.read("e.toml") + sweep);
    fs::remove_dir_all(project.path("cache")).unwrap();
    let swept = project.run("");
    assert_eq!(swept.run("net")["trials"][1]["status"], "pruned");
    assert_eq!(swept.predictions("net"), plain);
}

#[test]
#[ignore = "needs PyTorch"]
fn logits_for_each_option_predict_the_pick() {
    let project = gru_project(&[]);
    project.write("net.py", fs::read(repo_path("examples/torch/choice.py")).unwrap());
    // One test question has fewer options than the others.
    project.write("quiz.csv", project.read("quiz.csv") + "u4,99,b0,b1|b0,b0,test\n");
    let report = project.run("--set model.module=net.py:ChoiceNet --set train.epochs=10");
    assert_eq!(report.run("net")["audit"], "causal");
    assert!(report.val("net", "mc_log_loss") < 3_f64.ln());
    let rows = report.predictions("net");
    assert!(rows.iter().any(|row| row.p_options.len() == 2));
    assert!(rows.iter().all(|row| (row.p_options.iter().sum::<f32>() - 1.0).abs() < 1e-5));
}

#[test]
#[ignore = "needs PyTorch"]
fn a_batch_has_every_column_of_the_data_and_a_module_may_have_its_own_loss() {
    let project = Project::new();
    let row = |index: usize| {
        let (learner, step) = (index / 4, index % 4);
        let skill = ["a", "a|b"][step % 2];
        format!(
            "u{learner},{skill},q{step},{},{},phone,{step}.5,7\n",
            index % 3 % 2,
            1_700_000_001 + step
        )
    };
    project.write(
        "a.csv",
        "l,c,i,r,t,device,level,hints\n".to_owned() + &String::from_iter((0..80).map(row)),
    );
    project.write(
        "e.toml",
        format!(
            "[set.data]\nformat = 'table'\npath = 'a.csv'\nmulti_concept = 'shared'\ncolumns = {{ \
             learner = 'l', concept = 'c', item = 'i', correct = 'r', time = 't', \
             extra = ['device', 'level'], after = 'hints' }}\n{RUN}"
        ),
    );
    project.write(
        "net.py",
        "import torch
class Net(torch.nn.Module):
    def __init__(self, sizes, width):
        super().__init__()
        assert (sizes.concepts, sizes.items, sizes.categories) == (4, 5, 2), sizes
        self.bias, self.features = torch.nn.Parameter(torch.zeros(())), sizes.features
    def forward(self, batch):
        return self.bias.expand(batch.mask.shape)
    def loss(self, batch):
        assert batch.time[0].tolist() == [1_700_000_001 + step for step in range(4)]
        assert batch.item[0].tolist() == [1, 2, 3, 4] and batch.position[0].tolist() == [0, 1, 2, 3]
        assert batch.members[0, :2].tolist() == [[1, 0], [1, 2]] and batch.concept[0, 1] == 3
        assert batch.member_mask[0, :2].tolist() == [[True, False], [True, True]]
        assert batch.extra['level'][0, 1] == 1.5 and batch.extra['device'][0, 0] == 1
        assert batch.after['hints'][0, 0] == 7 and batch.scored.all() and batch.mask.all()
        assert batch.features.shape[2] == self.features > 0 and not hasattr(batch, 'options')
        return -self.bias
",
    );
    // The log loss would lower the bias, since most answers are wrong.
    let report = project.run("--set model.features=true --set train.lr=0.5");
    assert!(report.predictions("net").iter().all(|row| row.p_correct > 0.55));
}

#[test]
#[ignore = "needs PyTorch"]
fn debugging_attaches_the_terminal_and_caches_no_fit() {
    let stop = "print('width is', width)\n        breakpoint()\n        self.gru =";
    let project = gru_project(&[("self.gru =", stop)]);
    project.write("keys.txt", "p width * 100\nc\n");
    let mut command = project.command("debug e.toml --only net");
    let output = command.stdin(fs::File::open(project.path("keys.txt")).unwrap()).output().unwrap();
    let outcome = Outcome::from(output).expect(0);
    assert_contains(&outcome.stdout, &["width is 8", "(Pdb) 800", "auc", "No leak found"]);
    assert_contains(&outcome.stderr, &["epoch 3: train loss"]);
    assert_eq!(project.run("").ran("fit"), ["net"]);
}

#[test]
#[ignore = "needs PyTorch and pykt-toolkit"]
fn pykts_own_classes_pass_the_audit_through_the_adapter() {
    let project = Project::with_quiz(&[]);
    let adapter = repo_path("examples/torch/pykt_adapter.py");
    let run = |class: &str, params: &str| {
        let model =
            format!("kind = 'torch', module = '{adapter}:{class}', params = {{ {params} }}");
        format!("[[run]]\nname = '{class}'\nset.model = {{ {model} }}\n")
    };
    let runs =
        run("DKT", "emb_size = 8") + &run("AKT", "d_model = 16, n_blocks = 1, dropout = 0.1");
    project.write("e.toml", project.read("e.toml") + &runs);
    let report = project.run("");
    assert!(report.runs().iter().all(|run| run["audit"] == "causal"));
    assert!(!report.outcome.stderr.contains("warning"), "{}", report.outcome.stderr);
}
