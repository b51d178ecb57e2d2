//! Assigns test rows to slices, using only what is known before the answer.
//!
//! Stored analyses are matched by their dimension and group names, so those must not change.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::familiarity::Familiarity;
use crate::dataset::{Column, Groups, Split, TagId, Vocabulary};
use crate::json;

/// How many of a categorical column's values get a group of their own.
const MAX_CATEGORIES: usize = 7;
const DAY: f64 = 86_400.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SliceDimension {
    pub name: String,
    pub groups: Vec<String>,
    /// How many of the first groups are compared with each other. Only `columns.groups` has any.
    pub compared: usize,
}

/// The group of every test row in every slice dimension.
#[derive(Default)]
pub struct Strata {
    pub dimensions: Vec<SliceDimension>,
    /// [dimension, row]: the index of each row's group.
    groups: Column<u8>,
    /// The learner's number of earlier attempts at each row's concept, capped at 255.
    pub prior_attempts: Column<u8>,
}

/// The number of `boundaries` at or below `value`.
fn bucket<T: PartialOrd>(value: T, boundaries: &[T]) -> usize {
    boundaries.iter().filter(|&boundary| value >= *boundary).count()
}

impl Strata {
    pub fn new(test: &Split, names: &Vocabulary, known: &[Familiarity], groups: &[Groups]) -> Self {
        let mut strata = Self::default();
        for Groups { column, names, rows } in groups {
            let labels = names.iter().map(String::as_str).chain(Groups::LEFTOVERS);
            strata.add(column, labels, rows.iter().map(|&group| group.into())).compared =
                names.len();
        }
        strata.add_histories(test);
        strata
            .add_familiarity(known, if test.known.nota.is_some() { "Species" } else { "Concept" });
        let questions = || (0..test.rows()).map(|row| test.question(row));
        if let Some(nota) = test.known.nota {
            let is_nota =
                questions().map(|question| (question.options[question.key] == nota).into());
            strata.add("Right option", ["a listed one", "None of the Above"], is_nota);
        }
        if let Some(column) = test.layout.numbers.iter().position(|name| name == "week") {
            let labels = ["weeks 1–13", "weeks 14–26", "weeks 27–39", "from week 40", "unknown"];
            let season =
                |week: f32| if week.is_nan() { 4 } else { bucket(week, &[14.0, 27.0, 40.0]) };
            strata.add("Season", labels, questions().map(|it| season(it.numbers[column])));
        }
        for (column, name) in test.layout.tags.iter().enumerate() {
            if name != "genus" && groups.iter().all(|groups| groups.column != *name) {
                strata.add_tag(test, names, column);
            }
        }
        strata
    }

    fn add<'a>(
        &mut self,
        name: &str,
        labels: impl IntoIterator<Item = &'a str>,
        rows: impl IntoIterator<Item = usize>,
    ) -> &mut SliceDimension {
        self.groups.to_mut().extend(rows.into_iter().map(|group| group as u8));
        let groups = labels.into_iter().map(Into::into).collect();
        self.dimensions.push_mut(SliceDimension { name: name.into(), groups, compared: 0 })
    }

    fn add_histories(&mut self, test: &Split) {
        let (mut attempts, mut accuracies, mut pauses) = (Vec::new(), Vec::new(), Vec::new());
        for history in test.histories() {
            let (mut practice, mut correct) = (HashMap::new(), 0);
            for (answers, (question, answer)) in history.iter().enumerate() {
                let (count, last): &mut (u8, _) = practice.entry(question.concept).or_default();
                attempts.push(std::mem::replace(count, count.saturating_add(1)));
                let pause = question.time.zip(std::mem::replace(last, question.time));
                pauses.push(
                    pause.map_or(0, |(now, last)| 1 + bucket(now - last, &[600.0, DAY, 7.0 * DAY])),
                );
                let accuracy_group = || bucket(correct as f64 / answers as f64, &[0.6, 0.75, 0.9]);
                accuracies.push(if answers < 10 { 4 } else { accuracy_group() });
                correct += usize::from(answer.correct);
            }
        }
        let labels = ["under 60%", "60–75%", "75–90%", "90% or more", "under 10 answers"];
        self.add("Learner's accuracy so far", labels, accuracies);
        let by_position = |boundaries: [u32; 3]| {
            test.columns.position.iter().map(move |&position| bucket(position, &boundaries))
        };
        let labels = ["0–19", "20–99", "100–999", "1,000 or more"];
        self.add("Learner's answers so far", labels, by_position([20, 100, 1000]));
        self.add(
            "First answers",
            ["1st", "2nd to 5th", "6th to 10th", "later"],
            by_position([1, 5, 10]),
        );
        let repeats = attempts.iter().map(|&count| bucket(count, &[1, 5]));
        self.add("First sight or repeat", ["first sight", "2nd to 5th", "later"], repeats);
        let labels = ["never practised", "under 10 minutes", "under a day", "1–7 days", "longer"];
        self.add("Time since last practice", labels, pauses);
        self.prior_attempts = attempts.into();
    }

    fn add_familiarity(&mut self, rows: &[Familiarity], noun: &str) {
        let concepts = || rows.iter().map(|row| row.concept);
        let labels = ["under 50% right", "50–70%", "70–85%", "85% or more", "not in training"];
        let difficulties =
            concepts().map(|it| it.map_or(4, |it| bucket(it.accuracy, &[0.5, 0.7, 0.85])));
        self.add(&format!("{noun} difficulty in training"), labels, difficulties);
        let labels = ["rarer half", "between", "commonest tenth", "not in training"];
        let boundaries = [0.5_f32, 0.9].map(f32::next_up);
        let rarities = concepts().map(|it| it.map_or(3, |it| bucket(it.percentile, &boundaries)));
        self.add(&format!("{noun} rarity in training"), labels, rarities);
        let items = rows.iter().map(|row| row.has_item.map_or(2, usize::from));
        self.add("New items", ["new", "seen in training", "no item"], items);
        self.add(
            "New learners",
            ["new", "returning"],
            rows.iter().map(|row| row.has_learner.into()),
        );
    }

    fn add_tag(&mut self, test: &Split, names: &Vocabulary, column: usize) {
        let (name, tag_of) = (&test.layout.tags[column], |row| test.question(row).tags[column]);
        let mut counts = BTreeMap::new();
        test.targets().for_each(|row| *counts.entry(tag_of(row)).or_insert(0) += 1);
        let mut tags: Vec<_> = counts.keys().copied().collect();
        tags.sort_by_key(|tag| std::cmp::Reverse(counts[tag]));
        tags.truncate(MAX_CATEGORIES);
        let value = |tag: &TagId| match &names.tags.get(tag.0 as usize)[name.len() + 1..] {
            "" => "unknown",
            value => value,
        };
        let group = |row| tags.iter().take_while(|&&tag| tag != tag_of(row)).count();
        let mut chars = name.chars();
        let title: String =
            chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect();
        self.add(&title, tags.iter().map(value).chain(["all others"]), (0..test.rows()).map(group));
    }

    pub fn group(&self, dimension: usize, row: usize) -> usize {
        self.groups[dimension * self.prior_attempts.len() + row].into()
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
