//! Renders a row as a prompt, from its question and the rows before it.
//!
//! Data is passed to a template only as values, so it is never evaluated as template code.

use std::collections::BTreeMap;
use std::error::Error;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tera::Tera;

use crate::dataset::{Descriptions, Entity, Question, Split, Vocabulary};
use crate::error::bad_input;
use crate::features::FeatureMatrix;

const BUILT_IN: [(&str, &str); 2] = [
    ("readable", include_str!("templates/readable.tera")),
    ("readable_stats", include_str!("templates/readable_stats.tera")),
];
/// The option names that are used for binary data.
pub const OUTCOMES: [&str; 2] = ["Right", "Wrong"];

/// The text of a template that `cb` ships.
pub fn built_in(name: &str) -> Option<&'static str> {
    BUILT_IN.iter().find(|(known, _)| *known == name).map(|(_, text)| *text)
}

/// The label of an option: `A` to `Z`, then `AA`.
pub fn label(index: usize) -> String {
    let prefix = (index / 26).checked_sub(1).map(label).unwrap_or_default();
    format!("{prefix}{}", char::from(b'A' + (index % 26) as u8))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prompt {
    pub row: usize,
    pub text: String,
    /// The option names, in label order.
    pub options: Vec<String>,
}

/// The data from which prompts are rendered.
pub struct PromptContext<'a> {
    pub split: &'a Split,
    pub names: Vocabulary,
    pub descriptions: Descriptions,
    pub features: Option<&'a FeatureMatrix>,
}

impl PromptContext<'_> {
    fn display_name(&self, entity: Entity, id: &str) -> String {
        one_line(self.descriptions.names[entity].get(id).map_or(id, String::as_str))
    }

    fn concept_id(&self, question: &Question) -> &str {
        self.names.concepts.get(question.concept.0 as usize)
    }

    fn item_id(&self, question: &Question) -> Option<&str> {
        Some(self.names.items.get(question.item?.0 as usize))
    }

    fn concept(&self, question: &Question) -> String {
        self.display_name(Entity::Concept, self.concept_id(question))
    }

    /// The item's name. It is omitted when options are concepts, where it is only an image id.
    fn item(&self, question: &Question) -> Option<String> {
        let id = self.item_id(question).filter(|_| !self.split.layout.options_are_concepts)?;
        Some(self.display_name(Entity::Item, id))
    }

    fn text(&self, question: &Question) -> Option<String> {
        Some(one_line(self.descriptions.texts.items.get(self.item_id(question)?)?))
    }

    /// The texts of the concept, or of each of a set.
    fn concept_text(&self, question: &Question) -> Option<String> {
        let members = self.concept_id(question).split('|');
        let texts = members.filter_map(|id| self.descriptions.texts.concepts.get(id));
        texts.map(|text| one_line(text)).reduce(|text, next| text + " " + &next)
    }

    fn options(&self, question: &Question) -> Vec<String> {
        let show = |id| match self.split.layout.options_are_concepts {
            true => self.display_name(Entity::Concept, id),
            false => one_line(id),
        };
        self.names.options_of(question).map(show).collect()
    }
}

/// Replaces control characters, so that a name or a text cannot inject a line into the prompt.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub struct PromptRenderer {
    tera: Tera,
    history: usize,
}

impl PromptRenderer {
    const NAME: &str = "template";

    pub fn new(template: &str, history: u32) -> Result<Self> {
        let mut tera = Tera::new();
        let templates = BUILT_IN.into_iter().chain([(Self::NAME, template)]);
        tera.add_raw_templates(templates).map_err(template_error)?;
        Ok(Self { tera, history: history as usize })
    }

    pub fn prompt(&self, source: &PromptContext, row: usize) -> Result<Prompt> {
        let split = source.split;
        let earlier = split.history(split.learner_of(row)).answered_before(row);
        let latest_first = Vec::from_iter(earlier.rev().take(self.history));
        let past = |row| {
            let (question, answer) = (split.question(row), split.answer(row));
            let options = source.options(&question);
            json!({
                "concept": source.concept(&question),
                "item": source.item(&question),
                "text": source.text(&question),
                "right": options.get(question.key),
                "picked": answer.pick.map(|pick| &options[pick]),
                "correct": answer.correct,
                "options": options,
            })
        };
        let question = split.question(row);
        let options = if split.has_options() {
            source.options(&question)
        } else {
            OUTCOMES.map(Into::into).into()
        };
        let labelled = |(index, name)| json!({ "label": label(index), "name": name });
        let mut context = json!({
            "binary": !split.has_options(),
            "history": Vec::from_iter(latest_first.into_iter().rev().map(past)),
            "question": {
                "position": question.position,
                "item": source.item(&question),
                "concept": source.concept(&question),
                "text": source.text(&question),
                "concept_text": source.concept_text(&question),
                "options": Vec::from_iter(options.iter().enumerate().map(labelled)),
                "key": split.has_options().then(|| label(question.key)),
            },
        });
        if let Some(matrix) = source.features {
            let names = matrix.features.iter().map(|feature| feature.name.as_str());
            let features: BTreeMap<&str, f32> =
                names.zip(matrix.row(row).iter().copied()).collect();
            let count = |name| features[name].exp_m1().round() as u32;
            let percent = |name| (100.0 / (1.0 + f32::exp(-features[name]))).round() as u32;
            context["stats"] = json!({
                "user_seen": count("user_seen"),
                "user_right": count("user_right"),
                "user_concept_seen": count("user_concept_seen"),
                "user_concept_right": count("user_concept_right"),
                "concept_percent": percent("concept_accuracy"),
                "first_sight_percent": percent("concept_first_sight_accuracy"),
            });
            context["features"] = json!(features);
        }
        let context = tera::Context::from_serialize(&context)?;
        let text =
            self.tera.render(Self::NAME, &context).map_err(template_error)?.trim().to_owned();
        Ok(Prompt { row, text, options })
    }
}

fn template_error(error: tera::Error) -> anyhow::Error {
    let cause = error.source().map(|cause| format!(": {cause}")).unwrap_or_default();
    bad_input!("invalid prompt template: {error}{cause}")
}
