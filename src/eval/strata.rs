//! The ways in which test rows are sliced. Each depends only on what is known before the answer.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::dataset::{Column, NOTA, Question, Split, TagId, Vocabulary};
use crate::json;

/// How many of a categorical column's values get a group of their own.
const COMMONEST: usize = 7;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dimension {
    pub name: String,
    pub groups: Vec<String>,
}

pub struct Strata {
    pub dimensions: Vec<Dimension>,
    /// For each dimension in turn, each row's group.
    groups: Column<u8>,
    /// How often the learner had met the row's concept before, up to 255.
    pub sightings: Column<u8>,
}

/// How many of the `limits` a value reaches.
fn band<T: PartialOrd>(value: T, limits: &[T]) -> usize {
    limits.iter().filter(|&limit| value >= *limit).count()
}

impl Strata {
    /// `test` has the ids of `train`, and `names` names them all.
    pub fn new(test: &Split, train: &Split, names: &Vocabulary) -> Self {
        let (mut sightings, mut skills) = (Vec::new(), Vec::new());
        for history in test.histories() {
            let (mut met, mut right) = (HashMap::new(), 0);
            for (seen, (question, answer)) in history.iter().enumerate() {
                let times: &mut u8 = met.entry(question.concept).or_default();
                sightings.push(std::mem::replace(times, times.saturating_add(1)));
                let skill = || band(right as f64 / seen as f64, &[0.6, 0.75, 0.9]);
                skills.push(if seen < 10 { 4 } else { skill() });
                right += usize::from(answer.correct);
            }
        }
        let (mut dimensions, mut groups) = (Vec::new(), Vec::new());
        let mut add = |name: &str, labels: &[&str], group: &dyn Fn(usize, Question) -> usize| {
            let labels = labels.iter().map(|&label| label.to_owned()).collect();
            dimensions.push(Dimension { name: name.to_owned(), groups: labels });
            groups.extend((0..test.rows()).map(|row| group(row, test.question(row)) as u8));
        };

        let labels = ["under 60%", "60–75%", "75–90%", "90% or more", "under 10 answers"];
        add("Learner's accuracy so far", &labels, &|row, _| skills[row]);
        let labels = ["0–19", "20–99", "100–999", "1,000 or more"];
        add("Learner's answers so far", &labels, &|_, asked| {
            band(asked.position, &[20, 100, 1000])
        });
        let labels = ["first sight", "2nd to 5th", "later"];
        add("First sight or repeat", &labels, &|row, _| band(sightings[row], &[1, 5]));
        by_concept(train, &mut add);
        if let Some(nota) = names.options.iter().position(|name| name == NOTA) {
            let is_nota =
                |_, asked: Question| usize::from(asked.options[asked.key].0 == nota as u32);
            add("Right option", &["a listed one", "None of the Above"], &is_nota);
        }
        if let Some(column) = test.layout.numbers.iter().position(|name| name == "week") {
            let labels = ["weeks 1–13", "weeks 14–26", "weeks 27–39", "from week 40", "unknown"];
            let season =
                |week: f32| if week.is_nan() { 4 } else { band(week, &[14.0, 27.0, 40.0]) };
            add("Season", &labels, &|_, asked| season(asked.numbers[column]));
        }
        by_tag(test, names, &mut add);
        Self { dimensions, groups: groups.into(), sightings: sightings.into() }
    }

    /// Each row's group in one dimension.
    pub fn groups(&self, dimension: usize) -> &[u8] {
        &self.groups[dimension * self.sightings.len()..][..self.sightings.len()]
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        Column::save(&self.groups, &folder.join("groups"))?;
        Column::save(&self.sightings, &folder.join("sightings"))?;
        json::write(&folder.join("dimensions.json"), &self.dimensions)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self {
            dimensions: json::read(&folder.join("dimensions.json"))?,
            groups: Column::open(&folder.join("groups"))?,
            sightings: Column::open(&folder.join("sightings"))?,
        })
    }
}

/// Takes a dimension's name, its groups' names, and the group of a row and its question.
type Add<'a> = &'a mut dyn FnMut(&str, &[&str], &dyn Fn(usize, Question) -> usize);

fn by_concept(train: &Split, add: Add) {
    let mut tallies = vec![(0_u32, 0_u32); train.known.concepts];
    for row in train.targets() {
        let (seen, right) = &mut tallies[train.columns.concept[row] as usize];
        (*seen, *right) = (*seen + 1, *right + u32::from(train.columns.correct[row]));
    }
    let tally = |asked: Question| tallies.get(asked.concept.0 as usize).filter(|tally| tally.0 > 0);
    let noun = if train.known.nota.is_some() { "Species" } else { "Concept" };

    let labels = ["under 50% right", "50–70%", "70–85%", "85% or more", "not in training"];
    let ease =
        |&(seen, right): &(u32, u32)| band(f64::from(right) / f64::from(seen), &[0.5, 0.7, 0.85]);
    add(&format!("{noun} difficulty in training"), &labels, &|_, asked| {
        tally(asked).map_or(4, ease)
    });

    let mut counts: Vec<u32> =
        tallies.iter().map(|tally| tally.0).filter(|&seen| seen > 0).collect();
    counts.sort_unstable();
    let limits = [5, 9].map(|tenths| counts[counts.len() * tenths / 10]);
    let labels = ["rarer half", "between", "commonest tenth", "not in training"];
    let rarity = |_, asked: Question| tally(asked).map_or(3, |tally| band(tally.0, &limits));
    add(&format!("{noun} rarity in training"), &labels, &rarity);
}

fn by_tag(test: &Split, names: &Vocabulary, add: Add) {
    for (column, name) in test.layout.tags.iter().enumerate().filter(|(_, name)| *name != "genus") {
        let mut counts = BTreeMap::new();
        test.targets()
            .for_each(|row| *counts.entry(test.question(row).tags[column]).or_insert(0) += 1);
        let mut tags: Vec<_> = counts.keys().copied().collect();
        tags.sort_by_key(|tag| std::cmp::Reverse(counts[tag]));
        tags.truncate(COMMONEST);
        let value = |tag: &TagId| match &names.tags.get(tag.0 as usize)[name.len() + 1..] {
            "" => "unknown",
            value => value,
        };
        let labels: Vec<&str> = tags.iter().map(value).chain(["all others"]).collect();
        let group =
            |_, asked: Question| tags.iter().take_while(|&&tag| tag != asked.tags[column]).count();
        let mut letters = name.chars();
        let title: String =
            letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
        add(&title, &labels, &group);
    }
}
