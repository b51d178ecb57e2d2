//! Assigns test rows to slices, using only what is known before the answer.
//!
//! Stored analyses are matched by their dimension and group names, so those must not change.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::dataset::{Column, NONE_OF_THE_ABOVE, Question, Split, TagId, Vocabulary};
use crate::json;

/// How many of a categorical column's values get a group of their own.
const MAX_CATEGORIES: usize = 7;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SliceDimension {
    pub name: String,
    pub groups: Vec<String>,
}

/// The group of every test row in every slice dimension.
pub struct Strata {
    pub dimensions: Vec<SliceDimension>,
    /// [row, dimension]: the index of each row's group.
    groups: Column<u8>,
    /// The learner's number of earlier attempts at each row's concept, capped at 255.
    pub prior_attempts: Column<u8>,
}

/// The number of `boundaries` at or below `value`.
fn bucket<T: PartialOrd>(value: T, boundaries: &[T]) -> usize {
    boundaries.iter().filter(|&boundary| value >= *boundary).count()
}

impl Strata {
    /// `test` must be aligned to the ids of `train`, and `names` must cover both.
    pub fn new(test: &Split, train: &Split, names: &Vocabulary) -> Self {
        let (mut prior_attempts, mut accuracy_groups) = (Vec::new(), Vec::new());
        for history in test.histories() {
            let (mut attempts, mut correct) = (HashMap::new(), 0);
            for (answers, (question, answer)) in history.iter().enumerate() {
                let count: &mut u8 = attempts.entry(question.concept).or_default();
                prior_attempts.push(std::mem::replace(count, count.saturating_add(1)));
                let accuracy_group = || bucket(correct as f64 / answers as f64, &[0.6, 0.75, 0.9]);
                accuracy_groups.push(if answers < 10 { 4 } else { accuracy_group() });
                correct += usize::from(answer.correct);
            }
        }
        let (mut dimensions, mut columns) = (Vec::new(), Vec::new());
        let mut add = |name: &str, labels: &[&str], group: &dyn Fn(usize, Question) -> usize| {
            let labels = labels.iter().map(|&label| label.to_owned()).collect();
            dimensions.push(SliceDimension { name: name.to_owned(), groups: labels });
            columns.push(Vec::from_iter(
                (0..test.rows()).map(|row| group(row, test.question(row)) as u8),
            ));
        };

        let labels = ["under 60%", "60–75%", "75–90%", "90% or more", "under 10 answers"];
        add("Learner's accuracy so far", &labels, &|row, _| accuracy_groups[row]);
        let labels = ["0–19", "20–99", "100–999", "1,000 or more"];
        add("Learner's answers so far", &labels, &|_, question| {
            bucket(question.position, &[20, 100, 1000])
        });
        let labels = ["first sight", "2nd to 5th", "later"];
        add("First sight or repeat", &labels, &|row, _| bucket(prior_attempts[row], &[1, 5]));
        add_concept_dimensions(train, &mut add);
        if let Some(nota) = names.options.iter().position(|name| name == NONE_OF_THE_ABOVE) {
            let is_nota = |_, question: Question| {
                usize::from(question.options[question.key].0 == nota as u32)
            };
            add("Right option", &["a listed one", "None of the Above"], &is_nota);
        }
        if let Some(column) = test.layout.numbers.iter().position(|name| name == "week") {
            let labels = ["weeks 1–13", "weeks 14–26", "weeks 27–39", "from week 40", "unknown"];
            let season =
                |week: f32| if week.is_nan() { 4 } else { bucket(week, &[14.0, 27.0, 40.0]) };
            add("Season", &labels, &|_, question| season(question.numbers[column]));
        }
        add_tag_dimensions(test, names, &mut add);
        let groups = Vec::from_iter(
            (0..test.rows()).flat_map(|row| columns.iter().map(move |column| column[row])),
        );
        Self { dimensions, groups: groups.into(), prior_attempts: prior_attempts.into() }
    }

    /// A row's group in each dimension.
    pub fn groups(&self, row: usize) -> &[u8] {
        &self.groups[row * self.dimensions.len()..][..self.dimensions.len()]
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        Column::save(&self.groups, &folder.join("groups"))?;
        Column::save(&self.prior_attempts, &folder.join("prior_attempts"))?;
        json::write(&folder.join("dimensions.json"), &self.dimensions)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self {
            dimensions: json::read(&folder.join("dimensions.json"))?,
            groups: Column::open(&folder.join("groups"))?,
            prior_attempts: Column::open(&folder.join("prior_attempts"))?,
        })
    }
}

/// Adds a dimension, given its name, its group names, and a function from a row to its group.
type AddDimension<'a> = &'a mut dyn FnMut(&str, &[&str], &dyn Fn(usize, Question) -> usize);

fn add_concept_dimensions(train: &Split, add: AddDimension) {
    let mut concept_counts = vec![(0_u32, 0_u32); train.known.concepts];
    for row in train.targets() {
        let (answers, correct) = &mut concept_counts[train.columns.concept[row] as usize];
        (*answers, *correct) = (*answers + 1, *correct + u32::from(train.columns.correct[row]));
    }
    let counts_of = |question: Question| {
        concept_counts.get(question.concept.0 as usize).filter(|(total, _)| *total > 0)
    };
    let noun = if train.known.nota.is_some() { "Species" } else { "Concept" };

    let labels = ["under 50% right", "50–70%", "70–85%", "85% or more", "not in training"];
    let difficulty = |&(answers, correct): &(u32, u32)| {
        bucket(f64::from(correct) / f64::from(answers), &[0.5, 0.7, 0.85])
    };
    add(&format!("{noun} difficulty in training"), &labels, &|_, question| {
        counts_of(question).map_or(4, difficulty)
    });

    let mut counts: Vec<u32> =
        concept_counts.iter().map(|&(total, _)| total).filter(|&answers| answers > 0).collect();
    counts.sort_unstable();
    let boundaries = [5, 9].map(|tenths| counts[counts.len() * tenths / 10]);
    let labels = ["rarer half", "between", "commonest tenth", "not in training"];
    let rarity = |_, question: Question| {
        counts_of(question).map_or(3, |&(total, _)| bucket(total, &boundaries))
    };
    add(&format!("{noun} rarity in training"), &labels, &rarity);
}

fn add_tag_dimensions(test: &Split, names: &Vocabulary, add: AddDimension) {
    for (column, name) in test.layout.tags.iter().enumerate().filter(|(_, name)| *name != "genus") {
        let mut counts = BTreeMap::new();
        test.targets()
            .for_each(|row| *counts.entry(test.question(row).tags[column]).or_insert(0) += 1);
        let mut tags: Vec<_> = counts.keys().copied().collect();
        tags.sort_by_key(|tag| std::cmp::Reverse(counts[tag]));
        tags.truncate(MAX_CATEGORIES);
        let value = |tag: &TagId| match &names.tags.get(tag.0 as usize)[name.len() + 1..] {
            "" => "unknown",
            value => value,
        };
        let labels: Vec<&str> = tags.iter().map(value).chain(["all others"]).collect();
        let group = |_, question: Question| {
            tags.iter().take_while(|&&tag| tag != question.tags[column]).count()
        };
        let mut chars = name.chars();
        let title: String =
            chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect();
        add(&title, &labels, &group);
    }
}
