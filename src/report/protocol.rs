//! What scores are labelled with, unless they are of new learners, one step ahead, by a new model.

use serde_json::Value;

use super::results::RunResult;

#[derive(Default)]
pub struct Protocol(Vec<String>);

impl Protocol {
    pub fn of(run: &RunResult) -> Self {
        let setting = |key: &str| run.config.get(key);
        let split = match setting("data.split").and_then(Value::as_str) {
            Some("time") => Some("each learner's last answers"),
            Some("date") => Some("later dates"),
            Some("item") => Some("unseen items"),
            Some("concept") => Some("unseen concepts"),
            _ => None,
        };
        // A varied setting is in the run's name.
        let window =
            setting("eval.history").filter(|_| !run.variant.settings.contains_key("eval.history"));
        let labels = [
            split.map(String::from),
            run.rotates().then(|| "rotating folds".into()),
            run.observed
                .map(|share| format!("multi-step, {}% observed", (share * 1e6).round() / 1e4)),
            window.map(|window| format!("test window of {window}")),
            setting("model.saved").map(|_| "saved model".into()),
            setting("train.init").map(|_| "fine-tuned".into()),
        ];
        Self(labels.into_iter().flatten().collect())
    }

    /// The labels that all the scored runs among these have.
    pub fn shared<'a>(runs: impl IntoIterator<Item = &'a RunResult>) -> Self {
        let all = runs.into_iter().filter(|run| run.test.is_some()).map(Self::of);
        let common = |mut shared: Self, other: Self| {
            shared.0.retain(|label| other.0.contains(label));
            shared
        };
        all.reduce(common).unwrap_or_default()
    }

    pub fn without(mut self, other: &Self) -> Self {
        self.0.retain(|label| !other.0.contains(label));
        self
    }

    pub fn labels(&self) -> &[String] {
        &self.0
    }

    /// `text`, and in brackets the labels that it does not have already.
    pub fn append_to(&self, text: &str) -> String {
        let lowercase = text.to_lowercase();
        match Vec::from_iter(self.0.iter().map(String::as_str).filter(|it| !lowercase.contains(it)))
        {
            labels if labels.is_empty() => text.into(),
            labels => format!("{text} ({})", labels.join("; ")),
        }
    }

    /// A run's name in a table whose caption has these labels.
    pub fn row_name(&self, run: &RunResult) -> String {
        Self::of(run).without(self).append_to(&run.name)
    }
}
