//! What the report opens with: each kind of flag in a sentence.

use serde::Serialize;

use crate::content::{ConceptFlag, ConceptSummary, Content, ItemFlag, ItemSummary};
use crate::data::{DataSummary, Totals};
use crate::plural::counted;
use crate::report::view::separated_count;

const MAX_EXAMPLES: usize = 5;
/// With fewer learners than this on a typical item, most faults are missed.
const FEW_LEARNERS: usize = 50;

#[derive(Serialize)]
pub struct Finding {
    pub text: String,
    /// The id of the section with the evidence.
    section: &'static str,
}

pub fn concept_name(concept: &ConceptSummary) -> &str {
    concept.name.as_ref().unwrap_or(&concept.id)
}

pub fn item_name(item: &ItemSummary) -> &str {
    item.name.as_ref().unwrap_or(&item.id)
}

pub fn data_sizes(summary: &DataSummary) -> String {
    let Totals { learners, answers, concepts, items, correct, .. } = summary.totals;
    format!(
        "{} from {}, on {}{}. {:.0}% are right.",
        separated_count(answers, if summary.simulated { "simulated answer" } else { "answer" }),
        separated_count(learners, "learner"),
        separated_count(concepts, "concept"),
        if items > 0 { format!(" and {}", separated_count(items, "item")) } else { String::new() },
        100.0 * correct as f64 / answers as f64
    )
}

impl Finding {
    pub fn all(Content { concepts, items, .. }: &Content) -> Vec<Self> {
        let flagged = |flag| {
            let flagged = concepts.iter().filter(|concept| concept.flag == Some(flag));
            flagged.map(|concept| concept_name(concept).to_owned()).collect()
        };
        let wrong_keys = items.iter().filter_map(|item| {
            Some(format!(
                "{} (strong learners pick {})",
                item_name(item),
                item.suggested_key()?.name
            ))
        });
        let reversed = items.iter().filter(|it| it.flag == Some(ItemFlag::NegativeDiscrimination));
        let unused = items.iter().flat_map(|item| {
            let unused = item.options.iter().filter(|option| option.is_rarely_picked);
            unused.map(|option| format!("{} on item {}", option.name, item_name(item)))
        });
        let lists = [
            ("keys", "{} [item seems|items seem] to have the wrong key", wrong_keys.collect()),
            (
                "concepts",
                "{} [concept shows|concepts show] no learning",
                flagged(ConceptFlag::NoLearning),
            ),
            (
                "items",
                "On {} [item|items], weak learners do better than strong ones",
                reversed.map(|item| item_name(item).to_owned()).collect(),
            ),
            (
                "concepts",
                "{} [concept is|concepts are] practised long after [it is|they are] mastered",
                flagged(ConceptFlag::OverPractised),
            ),
            (
                "distractors",
                "{} [distractor attracts|distractors attract] almost no one",
                unused.collect(),
            ),
        ];
        let mut findings = Vec::from_iter(lists.into_iter().filter_map(Self::listing));
        if findings.is_empty() {
            findings
                .push(Self { text: "No concept or item is flagged.".into(), section: "concepts" });
        }
        if concepts.iter().all(|concept| concept.rate.is_none()) {
            let text = "Too few learners repeat a concept to measure any learning.";
            findings.push(Self { text: text.into(), section: "concepts" });
        }
        if 2 * items.iter().filter(|item| item.learners >= FEW_LEARNERS).count() <= items.len() {
            let text = format!(
                "Most items were answered by fewer than {FEW_LEARNERS} learners, so their faults are likely to be missed."
            );
            findings.push(Self { text, section: "items" });
        }
        findings
    }

    fn listing((section, sentence, names): (&'static str, &str, Vec<String>)) -> Option<Self> {
        let (examples, rest) = names.split_at(names.len().min(MAX_EXAMPLES));
        let more =
            if rest.is_empty() { String::new() } else { format!(", and {} more", rest.len()) };
        let text = format!("{}: {}{more}.", counted(names.len(), sentence), examples.join(", "));
        (!names.is_empty()).then_some(Self { text, section })
    }
}
