//! A learner's chance of a right answer on each concept, after each of their answers.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::iter::{once, repeat_n};
use std::ops::Range;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::dataset::TAXONOMIC_RANKS;
use crate::dataset::{ABSENT, ConceptId, NONE_OF_THE_ABOVE, Prediction, Split, Texts, Vocabulary};
use crate::error::{bad_input, hint, require};

/// About how many candidates one call to the model has.
const CANDIDATES_PER_CALL: usize = 200_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct TraceRequest {
    pub learners: Vec<String>,
    pub concepts: TracedConcepts,
    /// The number of answers to stop after.
    pub max_steps: Option<usize>,
    /// Whether models see the members of a set of concepts, so that sets are not traced.
    pub members_only: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum TracedConcepts {
    /// Those that the learner practised, and then the others that the model or the data has.
    All,
    /// At most this many of those that the learner practised.
    MostPractised(usize),
    Named(Vec<String>),
}

#[derive(Serialize, Deserialize)]
pub struct Trace {
    pub learner: String,
    pub concepts: Vec<String>,
    /// The display names of those that have one.
    #[serde(default)]
    pub names: Texts,
    /// For each concept, the probability before any answer, and then after each.
    pub p_correct: Vec<Vec<f32>>,
    pub answers: Vec<TracedAnswer>,
    /// The number of concepts that are left out, because the data has no question to ask on them.
    pub without_question: usize,
    /// The number of answers to an item that the learner had answered before.
    pub repeated_items: usize,
}

impl Trace {
    pub fn display_name<'a>(&'a self, concept: &'a String) -> &'a str {
        self.names.get(concept).unwrap_or(concept)
    }
}

#[derive(Serialize, Deserialize)]
pub struct TracedAnswer {
    /// Indices into [`Trace::concepts`].
    pub concepts: Vec<usize>,
    pub correct: bool,
}

pub struct TraceSource<'a> {
    pub split: &'a Split,
    /// A name for each of the split's ids.
    pub names: &'a Vocabulary,
    pub predict: &'a dyn Fn(Split) -> Result<Prediction>,
}

impl TraceSource<'_> {
    pub fn trace(&self, name: &str, request: &TraceRequest) -> Result<Trace> {
        let split = self.split;
        let learner =
            split.learners.iter().position(|learner| learner == name).ok_or_else(|| {
                bad_input!(
                    "the input has no learner `{name}`; {}",
                    hint(name, split.learners.iter().take(10_000))
                )
            })?;
        let all_rows = split.history(learner).rows;
        let steps = all_rows.len().min(request.max_steps.unwrap_or(usize::MAX));
        let rows = all_rows.start..all_rows.start + steps;

        // Each concept's first question, preferably of this learner.
        let mut examples = BTreeMap::new();
        for row in all_rows.chain(0..split.rows()) {
            split.members(row).iter().for_each(|&member| _ = examples.entry(member).or_insert(row));
        }
        let mut concepts = self.concepts(rows.clone(), request)?;
        let wanted = concepts.len();
        concepts.retain(|concept| examples.contains_key(concept) || !self.needs_example());
        require!(
            !concepts.is_empty(),
            "the input has no question on these concepts to take the options from"
        );

        let mut p_correct = Vec::new();
        for concepts in concepts.chunks(CANDIDATES_PER_CALL.div_ceil(steps + 1)) {
            let candidates = self.candidates(learner, rows.clone(), concepts, &examples);
            let prediction = (self.predict)(candidates)?;
            let over_steps = |index| {
                prediction.p_correct[index..].iter().step_by(concepts.len() + 1).copied().collect()
            };
            p_correct.extend((0..concepts.len()).map(over_steps));
        }
        let answer = |row| {
            let index = |member| concepts.iter().position(|concept| concept == member);
            TracedAnswer {
                concepts: split.members(row).iter().filter_map(index).collect(),
                correct: split.answer(row).correct,
            }
        };
        let items = Vec::from_iter(rows.clone().filter_map(|row| Some(split.item(row)?.0)));
        Ok(Trace {
            learner: name.into(),
            concepts: concepts.iter().map(|&concept| self.name(concept).into()).collect(),
            names: Texts::new(),
            p_correct,
            answers: rows.map(answer).collect(),
            without_question: wanted - concepts.len(),
            repeated_items: items.len() - BTreeSet::from_iter(&items).len(),
        })
    }

    fn name(&self, ConceptId(id): ConceptId) -> &str {
        self.names.concepts.get(id as usize)
    }

    /// Whether a question has parts that only another question on its concept can supply.
    fn needs_example(&self) -> bool {
        let layout = &self.split.layout;
        (layout.width > 0 && !layout.options_are_concepts) || self.taxon_columns().next().is_some()
    }

    fn taxon_columns(&self) -> impl Iterator<Item = usize> {
        let tags = self.split.layout.tags.iter().enumerate();
        tags.filter(|(_, name)| TAXONOMIC_RANKS.contains(&name.as_str())).map(|(index, _)| index)
    }

    /// The concepts to trace. Those that the learner practised are in the order of their first rows.
    fn concepts(&self, rows: Range<usize>, request: &TraceRequest) -> Result<Vec<ConceptId>> {
        let mut practice = BTreeMap::<ConceptId, (usize, usize)>::new();
        for row in rows {
            self.split
                .members(row)
                .iter()
                .for_each(|&member| practice.entry(member).or_insert((row, 0)).1 += 1);
        }
        let all = (0..self.names.concepts.len() as u32).map(ConceptId);
        let mut concepts = Vec::from_iter(practice.keys().copied());
        match &request.concepts {
            TracedConcepts::All => concepts.extend(all.filter(|&concept| {
                let is_set = request.members_only && self.name(concept).contains('|');
                !practice.contains_key(&concept)
                    && !is_set
                    && self.name(concept) != NONE_OF_THE_ABOVE
            })),
            &TracedConcepts::MostPractised(limit) => {
                concepts.sort_by_key(|concept| Reverse(practice[concept].1));
                concepts.truncate(limit);
            }
            TracedConcepts::Named(names) => {
                let find = |name: &String| {
                    all.clone().find(|&concept| self.name(concept) == name).ok_or_else(|| {
                        bad_input!(
                            "there is no concept `{name}`; {}",
                            hint(name, self.names.concepts.iter())
                        )
                    })
                };
                return names.iter().map(find).collect();
            }
        }
        concepts
            .sort_by_key(|concept| practice.get(concept).map_or(usize::MAX, |&(first, _)| first));
        Ok(concepts)
    }

    /// The history of `rows` with a candidate for each concept before every answer and after the
    /// last.
    ///
    /// A candidate has no item and no image. It has the time and the other columns of the question
    /// that was asked next, or else of the last, and the options of its concept's example.
    fn candidates(
        &self,
        learner: usize,
        rows: Range<usize>,
        concepts: &[ConceptId],
        examples: &BTreeMap<ConceptId, usize>,
    ) -> Split {
        let (source, last) = (&self.split.columns, rows.end - 1);
        let copies = rows.clone().flat_map(|row| repeat_n(row, concepts.len() + 1));
        let (mut split, copied) =
            self.split.select(once((learner, copies.chain(repeat_n(last, concepts.len())))));
        let (width, tags, columns) =
            (split.layout.width, split.layout.tags.len(), &mut split.columns);
        let slots = concepts.iter().map(Some).chain([None]).cycle();
        for (row, slot) in (0..copied.len()).zip(slots) {
            columns.target.to_mut()[row] = slot.is_some().into();
            let Some(concept) = slot else { continue };
            columns.concept.to_mut()[row] = concept.0;
            if let Some(item) = columns.item.to_mut().get_mut(row) {
                *item = ABSENT;
            }
            let example = examples.get(concept).copied().unwrap_or(rows.start);
            for tag in self.taxon_columns() {
                columns.tags.to_mut()[row * tags + tag] = source.tags[example * tags + tag];
            }
            if width > 0 {
                let options = &mut columns.options.to_mut()[row * width..][..width];
                options.copy_from_slice(&source.options[example * width..][..width]);
                let mut key = source.key[example].into();
                // The options of a question on another concept serve, with this one as their key.
                if !examples.contains_key(concept) {
                    let listed = options.iter().position(|&option| option == concept.0);
                    let is_nota = self.split.known.nota.is_some_and(|nota| nota.0 == options[key]);
                    key = listed.unwrap_or(if is_nota { 0 } else { key });
                    options[key] = concept.0;
                }
                columns.key.to_mut()[row] = key as u16;
            }
        }
        split.make_candidates();
        split
    }
}
