//! A PyTorch module that controls its training, and the `train` keys that every network reads.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::faults::has_checkpoint;
use crate::support::*;
use crate::torch::gru_project;

/// The shipped GRU with more methods.
fn with_methods(edits: &[(&str, &str)], methods: &str) -> Project {
    let project = gru_project(edits);
    let indented = String::from_iter(methods.lines().map(|line| format!("    {line}\n")));
    project.write("net.py", format!("import torch\n{}\n{indented}", project.read("net.py")));
    project
}

fn numbers(values: &Value) -> Vec<f64> {
    values.as_array().unwrap().iter().map(|value| value.as_f64().unwrap()).collect()
}

#[test]
fn a_monitored_metric_chooses_the_epoch_of_every_family_of_networks() {
    let kinds = ["dkt", "mlp", "lm_mcc"];
    let project = Project::with_quiz(&kinds);
    let report =
        project.run("--set train.monitor=accuracy --set train.epochs=4 --set train.lr=0.03");
    for kind in kinds {
        let curve = numbers(&report.run(kind)["curve"]["series"]["monitored_accuracy"]);
        assert_eq!(report.val(kind, "accuracy"), curve.into_iter().fold(0.0, f64::max), "{kind}");
    }
    project.cb("run e.toml --set train.monitor=acuracy").refused(&["did you mean `accuracy`"]);
    project.cb("run e.toml --only dkt --set train.monitor=mc_accuracy").refused(&["is undefined"]);
}

#[test]
fn a_schedule_and_clipping_change_training_and_survive_the_pauses_of_a_sweep() {
    let project = Project::with_quiz(&["dkt"]);
    let run = |flags: &str| {
        project
            .run(&format!("--set train.epochs=6 --set train.patience=6 {flags}"))
            .predictions("dkt")
    };
    let plain = run("");
    assert_eq!(run("--set train.clip=1e9"), plain);
    for flags in ["--set train.clip=1e-4", "--set train.warmup=0.5", "--set train.schedule=cosine"]
    {
        assert_ne!(run(flags), plain, "{flags}");
    }
    let cosine = run("--set train.schedule=cosine");
    project.write(
        "e.toml",
        project.read("e.toml") + "sweep = { prune = true, params.'train.lr' = [6e-3, 1e-6] }",
    );
    std::fs::remove_dir_all(project.path("cache")).unwrap();
    assert_eq!(run("--set train.schedule=cosine"), cosine);
}

const RECIPE: &str = "
def setup(self, batches):
    assert sum(int(batch.scored.sum()) for batch in batches) == 720 and len(batches) > 1
    self.prior = float(batches[0].correct.float().mean())
    self.register_buffer('offsets', torch.rand(3))
    self.extra = nn.Embedding(len(self.names), 1, sparse=True)
def loss(self, batch):
    __import__('time').sleep(0.03)
    logits = self(batch)[batch.scored]
    fit = F.binary_cross_entropy_with_logits(logits, batch.correct[batch.scored].float())
    return {'fit': fit, 'size': 0.01 * logits.square().mean()}
def configure_optimizers(self):
    dense = torch.optim.SGD(self.gru.parameters(), 0.1, momentum=0.9)
    sparse = torch.optim.SparseAdam(self.extra.parameters(), 0.05)
    return [dense, sparse], torch.optim.lr_scheduler.OneCycleLR(dense, 0.1, self.steps)";

#[test]
#[ignore = "needs PyTorch"]
fn a_module_with_its_own_recipe_has_curves_and_resumes_to_the_same_predictions() {
    let edits = [
        (
            "self.gru =",
            "self.names, self.steps = sizes.concept_names, sizes.steps\n        self.gru =",
        ),
        (
            "return logits",
            "return logits + self.prior * self.offsets[0] + self.extra(batch.concept)[..., 0]",
        ),
    ];
    let [reference, project] = [(); 2].map(|()| with_methods(&edits, RECIPE));
    let flags = "--set train.batch_size=1 --set train.patience=3 --set train.clip=0.5 --set train.monitor=auc";
    let mut coordinator = project.start(flags);
    eventually("a checkpoint", || project.logs().contains("epoch 1:") && has_checkpoint(&project));
    kill_process(Pid::from_child(&coordinator), Signal::INT).unwrap();
    coordinator.wait().unwrap();
    let report = project.run(flags);
    assert_contains(&project.logs(), &["resuming at epoch"]);
    assert_eq!(report.reproducible_parts(), reference.run(flags).reproducible_parts());

    let curve = &report.run("net")["curve"];
    let [fit, size, total] =
        [&curve["series"]["loss_fit"], &curve["series"]["loss_size"], &curve["train_loss"]]
            .map(numbers);
    assert!(
        (0..3).all(
            |epoch| size[epoch] > 0.0 && (fit[epoch] + size[epoch] - total[epoch]).abs() < 1e-6
        )
    );
    project.cb("predict --model out --input quiz.csv --output p.csv").expect(0);
}

#[test]
#[ignore = "needs PyTorch"]
fn batch_statistics_are_those_of_the_averaged_weights() {
    // The bias drifts by 1 with every step, which BatchNorm cancels only with the right mean.
    let edits = [
        (
            "self.gru =",
            "self.bias = nn.Parameter(torch.zeros(1))\n        self.norm = nn.BatchNorm1d(1, affine=False)\n        self.gru =",
        ),
        ("return logits", "return self.norm((logits + self.bias).reshape(-1, 1)).view_as(logits)"),
    ];
    let recipe = "def loss(self, batch):\n    return 0 * self(batch).mean() - self.bias.sum()\n\
                  def configure_optimizers(self):\n    return torch.optim.SGD([self.bias], 1.0)";
    let rows = with_methods(&edits, recipe).run("--set train.epochs=1").predictions("net");
    let logit = |row: &Predicted| (row.p_correct / (1.0 - row.p_correct)).ln();
    let mean = rows.iter().map(logit).sum::<f32>() / rows.len() as f32;
    assert!(mean.abs() < 0.3, "{mean}");
}

#[test]
#[ignore = "needs PyTorch"]
fn embedding_rows_have_names_and_links_and_no_session_sees_an_earlier_one() {
    let checks = "assert not hasattr(torch, 'was_used')\n        torch.was_used = True\n        \
                  names = [[sizes.concept_names[row] for row in ends] for ends in sizes.edges]\n        \
                  assert names == [['b0', 'b5'], ['b2', 'b1']] and sizes.item_names == ['']\n        \
                  self.gru =";
    let project = with_methods(&[("self.gru =", checks)], "");
    project.write("links.csv", "from,to\nb5,b1\nb0,b2\nb0,dodo\n");
    let report = project.run("--set data.concepts.edges.path=links.csv --set seeds=[0,1]");
    assert_contains(
        &report.notes(),
        &["1 link names a concept that no answer has, such as `dodo`"],
    );
    assert_eq!(report.ran("smoke").len(), 1);
    eventually("Python to end", || project.processes("-u").is_empty());
}

#[test]
#[ignore = "needs PyTorch"]
fn a_traceback_is_printed_once_for_all_trials_and_seeds() {
    let project = gru_project(&[("return logits", "return logits / self.missing")]);
    let sweep = "sweep.params.'model.params.width' = [4, 8]\n";
    project.write("e.toml", project.read("e.toml") + sweep + &runs(&["elo"]));
    let Outcome { stdout, stderr, .. } = project.run_with_status("--set seeds=[0,1]", 1).outcome;
    assert_eq!((stdout.clone() + &stderr).matches("Traceback").count(), 1, "{stdout}{stderr}");
    assert_contains(&stdout, &["net failed: the module raised an exception: AttributeError"]);
}
