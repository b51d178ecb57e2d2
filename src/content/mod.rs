//! What the answers say about a course's concepts, items and options. `docs/content.md` has the methods.

mod additive_factors;
mod answers;
mod concepts;
mod confusions;
mod discoveries;
mod items;
mod learning_curve;
mod options;
mod overview;

use serde::{Deserialize, Serialize};

use self::additive_factors::AdditiveFactors;
use self::answers::Answers;
pub use self::answers::MAX_ATTEMPTS;
pub use self::concepts::{ConceptFlag, ConceptSummary};
pub use self::confusions::Confusion;
pub use self::items::{ItemFlag, ItemSummary};
pub use self::options::OptionSummary;
pub use self::overview::Overview;
use crate::dataset::{Descriptions, Split, Vocabulary};

#[derive(Serialize, Deserialize)]
pub struct Content {
    pub concepts: Vec<ConceptSummary>,
    /// Without items, each concept is one.
    pub items: Vec<ItemSummary>,
    pub confusions: Vec<Confusion>,
}

impl Content {
    /// Unless `lists_options`, every question has been given all the options that any has.
    pub fn new(
        split: &Split,
        names: &Vocabulary,
        descriptions: &Descriptions,
        lists_options: bool,
    ) -> Self {
        let answers = Answers::new(split, names);
        let model = AdditiveFactors::fit(&answers);
        Self {
            concepts: concepts::summarise(&answers, &model, descriptions),
            items: items::summarise(&answers, &model, descriptions, lists_options),
            confusions: confusions::most_common(split, names, descriptions),
        }
    }
}
