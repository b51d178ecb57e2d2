//! Computes the features that a shipped model reads, for one question at a time.

use serde::{Deserialize, Serialize};

use crate::features::options::{ConceptMetadata, ErrorStats, OptionContext};
use crate::features::{
    AnswerCounts, AvailableColumns, Easiness, Feature, FeatureGroup, FeatureSource, FeatureState,
    TargetEncoder,
};
use crate::layout::Layout;
use crate::question::{Answer, ConceptId, OptionId, Question, TagId};
use crate::reading::{ReadRow, Schema};

/// What training left for the features.
#[derive(Serialize, Deserialize)]
pub struct Featurizer {
    /// The model's inputs. Any image features follow them.
    pub features: Vec<(String, FeatureGroup)>,
    pub counts: AnswerCounts,
    /// These two are the parts of [`Easiness`] that training saw.
    pub item_easiness: Vec<f32>,
    pub concept_easiness: Vec<f32>,
    /// If the model reads the features of options.
    pub options: Option<ConceptMetadata>,
}

/// A featurizer that has found its features among those of the schema's columns.
pub(crate) struct SelectedFeatures {
    fitted: Featurizer,
    indices: Vec<usize>,
    layout: Layout,
    has_items: bool,
    has_feedback: bool,
    nota: Option<OptionId>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct FeatureMemory {
    state: FeatureState,
    errors: ErrorStats,
}

#[derive(Default)]
pub(crate) struct FeatureValues {
    pub row: Vec<f32>,
    /// [distractor, feature]
    pub options: Vec<f32>,
}

impl Featurizer {
    /// `None` if the columns do not give all the features.
    pub(crate) fn select(self, schema: &Schema) -> Option<SelectedFeatures> {
        let mut selected = SelectedFeatures {
            fitted: self,
            indices: Vec::new(),
            layout: schema.layout(),
            has_items: schema.has_items,
            has_feedback: schema.has_feedback,
            nota: schema.none_of_the_above(),
        };
        let any_question = Question {
            position: 0,
            concept: ConceptId(0),
            members: &[ConceptId(0)],
            item: None,
            options: &[],
            key: 0,
            quiz: schema.has_quiz.then_some(0),
            time: schema.clock.as_ref().map(|_| 0.0),
            tags: &vec![TagId(0); schema.tags.len()],
            numbers: &vec![0.0; schema.numbers.len()],
        };
        let mut all = Vec::<Feature>::new();
        FeatureState::default().emit(
            &selected.source(Easiness::default()),
            &any_question,
            &mut all,
        );
        let index = |(name, group): &(String, FeatureGroup)| {
            all.iter().position(|it| it.name == *name && it.kind.group == *group)
        };
        selected.indices = selected.fitted.features.iter().map(index).collect::<Option<_>>()?;
        Some(selected)
    }
}

impl SelectedFeatures {
    /// `new` has the easiness of what training did not see.
    fn source<'a>(&'a self, new: Easiness<'a>) -> FeatureSource<'a> {
        let &Self { ref fitted, ref layout, has_items, has_feedback, .. } = self;
        let easiness =
            Easiness { items: &fitted.item_easiness, concepts: &fitted.concept_easiness, ..new };
        FeatureSource {
            columns: AvailableColumns { layout, has_items, has_feedback },
            encoder: fitted.counts.encoder(None, easiness),
        }
    }

    fn option_context<'a>(&'a self, encoder: &'a TargetEncoder) -> Option<OptionContext<'a>> {
        let (metadata, nota) = (self.fitted.options.as_ref()?, self.nota);
        let options_are_concepts = self.layout.options_are_concepts;
        Some(OptionContext { encoder, metadata, options_are_concepts, nota })
    }

    fn inputs(&self, all: &[f32], read: &ReadRow) -> Vec<f32> {
        self.indices.iter().map(|&index| all[index]).chain(read.image.inputs()).collect()
    }

    pub fn compute(&self, memory: &FeatureMemory, read: &ReadRow) -> FeatureValues {
        let (source, question) = (self.source(read.easiness()), read.question());
        let (mut all, mut options) = (Vec::with_capacity(2 * self.indices.len()), Vec::new());
        memory.state.emit(&source, &question, &mut all);
        if let Some(context) = self.option_context(&source.encoder) {
            let distances = context.metadata.centroids.as_ref().and_then(|centroids| {
                centroids.distances(read.image.features()?, question.concept, false)
            });
            let history = (memory.state.learner(), &memory.errors);
            for (index, _) in question.distractors() {
                context.emit(&question, index, distances.as_ref(), history, &mut options);
            }
        }
        FeatureValues { row: self.inputs(&all, read), options }
    }

    /// Returns the row's features as they were before its answer.
    pub fn observe(&self, memory: &mut FeatureMemory, read: &ReadRow, answer: Answer) -> Vec<f32> {
        let (source, question, mut all) = (self.source(read.easiness()), read.question(), vec![]);
        memory.state.step(&source, &question, Some(answer), &mut all);
        if let Some(context) = self.option_context(&source.encoder) {
            context.observe(&mut memory.errors, &question, answer);
        }
        self.inputs(&all, read)
    }
}
