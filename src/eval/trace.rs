//! The chance of a right answer on each concept: a learner's after each answer, or a class's now.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::dataset::TAXONOMIC_RANKS;
use crate::dataset::{
    ABSENT, ConceptId, NONE_OF_THE_ABOVE, Prediction, Split, StringTable, Texts, Vocabulary,
};
use crate::error::{bad_input, hint, require};

/// About how many candidates one call to the model has.
const CANDIDATES_PER_CALL: usize = 200_000;
/// The most pairs of a learner and a concept in the trace of a class.
const MAX_CLASS_CELLS: usize = 5_000_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct TraceRequest {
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

#[derive(Serialize, Deserialize)]
pub struct TracedAnswer {
    /// Indices into [`Trace::concepts`].
    pub concepts: Vec<usize>,
    pub correct: bool,
}

/// Each learner after their last answer.
#[derive(Serialize, Deserialize)]
pub struct ClassTrace {
    pub concepts: Vec<String>,
    /// The display names of those that have one.
    pub names: Texts,
    pub learners: Vec<LearnerState>,
    pub without_question: usize,
}

#[derive(Serialize, Deserialize)]
pub struct LearnerState {
    pub name: String,
    pub answers: usize,
    pub concepts: Vec<ConceptState>,
}

#[derive(Serialize, Deserialize)]
pub struct ConceptState {
    /// An index into [`ClassTrace::concepts`].
    pub concept: usize,
    pub p_correct: f32,
    pub answers: usize,
}

/// A row of the split, which is either copied or turned into a candidate.
type Slot = (usize, Option<Candidate>);

#[derive(Clone, Copy)]
struct Candidate {
    concept: ConceptId,
    /// A row that asks about the concept, if any does.
    example: Option<usize>,
}

impl Candidate {
    /// Its example is the learner's `own` first question on the concept, or else the first of `all`.
    fn new(concept: ConceptId, own: &Practice, all: &Practice) -> Self {
        Self { concept, example: own.get(&concept).or(all.get(&concept)).map(|&(first, _)| first) }
    }
}

/// For each concept that some rows ask about, the first of them and their number.
type Practice = BTreeMap<ConceptId, (usize, usize)>;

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

        let (own, all) = (self.practice(all_rows), self.practice(0..split.rows()));
        let (concepts, without_question) =
            self.concepts(&self.practice(rows.clone()), &all, request)?;

        let mut p_correct = Vec::new();
        for concepts in concepts.chunks(CANDIDATES_PER_CALL.div_ceil(steps + 1)) {
            let before = |row| concepts.iter().map(move |&concept| (row, concept));
            let before =
                |row| before(row).map(|(row, it)| (row, Some(Candidate::new(it, &own, &all))));
            let slots = rows.clone().flat_map(|row| before(row).chain([(row, None)]));
            let scores = self.score(&[(learner, slots.chain(before(rows.end - 1)).collect())])?;
            let over_steps =
                |index| scores[index..].iter().step_by(concepts.len()).copied().collect();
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
            without_question,
            repeated_items: items.len() - BTreeSet::from_iter(&items).len(),
        })
    }

    pub fn trace_class(&self, request: &TraceRequest) -> Result<ClassTrace> {
        let (split, all) = (self.split, self.practice(0..self.split.rows()));
        let (mut concepts, without_question) = self.concepts(&all, &all, request)?;
        if !matches!(request.concepts, TracedConcepts::Named(_)) {
            concepts.sort_by(|&a, &b| StringTable::order(self.name(a), self.name(b)));
        }
        let only_practised = matches!(request.concepts, TracedConcepts::MostPractised(_));
        require!(
            only_practised || split.learners.len() * concepts.len() <= MAX_CLASS_CELLS,
            "{} learners by {} concepts are more than {MAX_CLASS_CELLS} values; choose fewer with \
             --practised, --concept or --learner",
            split.learners.len(),
            concepts.len()
        );

        let (mut learners, mut pending, mut rows) = (Vec::new(), Vec::new(), 0);
        let mut scores = Vec::new();
        for (learner, history) in split.histories().enumerate() {
            let own = self.practice(history.rows.clone());
            let traced = || {
                concepts
                    .iter()
                    .enumerate()
                    .filter(|(_, it)| !only_practised || own.contains_key(it))
            };
            let candidate =
                |(_, &concept)| (history.rows.end - 1, Some(Candidate::new(concept, &own, &all)));
            let slots = Vec::from_iter(
                history.rows.clone().map(|row| (row, None)).chain(traced().map(candidate)),
            );
            let state = |(concept, id)| ConceptState {
                concept,
                p_correct: 0.0,
                answers: own.get(id).map_or(0, |&(_, count)| count),
            };
            let (name, answers) = (history.learner.into(), history.rows.len());
            learners.push(LearnerState { name, answers, concepts: traced().map(state).collect() });
            rows += slots.len();
            pending.push((learner, slots));
            if rows >= CANDIDATES_PER_CALL || learner + 1 == split.learners.len() {
                scores.extend(self.score(&pending)?);
                (pending, rows) = (Vec::new(), 0);
            }
        }
        let states = learners.iter_mut().flat_map(|learner| &mut learner.concepts);
        states.zip(scores).for_each(|(state, score)| state.p_correct = score);
        let concepts = concepts.iter().map(|&concept| self.name(concept).into()).collect();
        Ok(ClassTrace { concepts, names: Texts::new(), learners, without_question })
    }

    fn practice(&self, rows: Range<usize>) -> Practice {
        let mut practice = Practice::new();
        for row in rows {
            let members = self.split.members(row).iter();
            members.for_each(|&member| practice.entry(member).or_insert((row, 0)).1 += 1);
        }
        practice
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

    /// The concepts to trace, and how many are left out because none of `all` asks about them.
    fn concepts(
        &self,
        own: &Practice,
        all: &Practice,
        request: &TraceRequest,
    ) -> Result<(Vec<ConceptId>, usize)> {
        let mut concepts = self.requested(own, request)?;
        let wanted = concepts.len();
        concepts.retain(|concept| all.contains_key(concept) || !self.needs_example());
        require!(
            !concepts.is_empty(),
            "the input has no question on these concepts to take the options from"
        );
        let left_out = wanted - concepts.len();
        Ok((concepts, left_out))
    }

    /// Those that were practised are in the order of their first rows.
    fn requested(&self, practice: &Practice, request: &TraceRequest) -> Result<Vec<ConceptId>> {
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

    /// The chance of a right answer for each candidate of these learners' histories.
    fn score(&self, histories: &[(usize, Vec<Slot>)]) -> Result<Vec<f32>> {
        let prediction = (self.predict)(self.with_candidates(histories))?;
        let slots = histories.iter().flat_map(|(_, slots)| slots).zip(prediction.p_correct.iter());
        Ok(slots.filter_map(|((_, candidate), &p)| candidate.map(|_| p)).collect())
    }

    /// A candidate has no item and no image. It has the time and the other columns of its slot's
    /// row, and the options of its example.
    fn with_candidates(&self, histories: &[(usize, Vec<Slot>)]) -> Split {
        let source = &self.split.columns;
        let rows =
            histories.iter().map(|(learner, slots)| (*learner, slots.iter().map(|slot| slot.0)));
        let (mut split, _) = self.split.select(rows);
        let (width, tags, columns) =
            (split.layout.width, split.layout.tags.len(), &mut split.columns);
        for (row, &(copied, candidate)) in histories.iter().flat_map(|(_, slots)| slots).enumerate()
        {
            columns.target.to_mut()[row] = candidate.is_some().into();
            let Some(Candidate { concept, example }) = candidate else { continue };
            columns.concept.to_mut()[row] = concept.0;
            if let Some(item) = columns.item.to_mut().get_mut(row) {
                *item = ABSENT;
            }
            let first = || self.split.history(self.split.learner_of(copied)).rows.start;
            let (has_example, example) = (example.is_some(), example.unwrap_or_else(first));
            for tag in self.taxon_columns() {
                columns.tags.to_mut()[row * tags + tag] = source.tags[example * tags + tag];
            }
            if width > 0 {
                let options = &mut columns.options.to_mut()[row * width..][..width];
                options.copy_from_slice(&source.options[example * width..][..width]);
                let mut key = source.key[example].into();
                // The options of a question on another concept serve, with this one as their key.
                if !has_example {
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
