//! Seeded property tests of the readers.

use std::fs;

use anyhow::Result;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::{PrepareOptions, SourceFiles, prepare};
use crate::config::Limit;
use crate::data::formats::{Format, Mapping};
use crate::data::io::npz;
use crate::data::options::Splitting;
use crate::dataset::{Split, Vocabulary};
use crate::error::BadInput;
use crate::rng::{Rng, stream};

/// A learner, a concept, and whether the answer was right.
type TestAnswer = (String, String, bool);

fn histories(rng: &mut Rng, alphabet: &[&str]) -> Vec<Vec<TestAnswer>> {
    let word = |rng: &mut Rng| (0..3).map(|_| *alphabet.choose(rng).unwrap()).collect::<String>();
    let history = |learner: usize| {
        let name = format!("{}{}", learner + 10, word(rng));
        (0..rng.random_range(3..9))
            .map(|_| (name.clone() + "1", format!("1{}1", word(rng)), rng.random()))
            .collect()
    };
    (0..6).map(history).collect()
}

fn table_mapping() -> Mapping {
    let mapping =
        serde_json::json!({ "learner": "l", "order": "o", "concept": "c", "correct": "r" });
    serde_json::from_value(mapping).unwrap()
}

fn read_back(format: Format, content: &[u8]) -> Result<Vec<Vec<TestAnswer>>> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("file");
    fs::write(&file, content)?;
    let (split, max_learners) = (Splitting::Learner, Limit::All);
    let options = PrepareOptions {
        side: Default::default(),
        cutoffs: None,
        format,
        columns: if format == Format::Table { table_mapping() } else { Mapping::default() },
        settings: Default::default(),
        multi_concept: Default::default(),
        split,
        fold: None,
        folds: None,
        train_learners: Default::default(),
        draw: 0,
        max_learners,
        rotate: false,
        refit: None,
        test_only: true,
        finds_leaks: false,
    };
    prepare(
        &SourceFiles { files: vec![(None, &file)], ..SourceFiles::default() },
        &options,
        folder.path(),
    )?;
    let (split, names) =
        (Split::open(&folder.path().join("test"))?, Vocabulary::open(&folder.path().join("test"))?);
    let answers = |history: crate::dataset::History| {
        let concept = |id: u32| names.concepts.get(id as usize).to_owned();
        history
            .iter()
            .map(|(question, answer)| {
                (history.learner.to_owned(), concept(question.concept.0), answer.correct)
            })
            .collect()
    };
    let mut histories: Vec<Vec<TestAnswer>> = split.histories().map(answers).collect();
    histories.sort();
    Ok(histories)
}

fn as_table(histories: &[Vec<TestAnswer>], rng: &mut Rng) -> Vec<u8> {
    let spellings =
        [["0", "1"], ["0.0", "1.0"], ["FALSE", "TRUE"], ["no", "Yes"]].choose(rng).unwrap();
    let row = |(order, (learner, concept, correct)): (usize, &TestAnswer)| {
        [learner, concept, spellings[usize::from(*correct)], &format!("2024/03/{}", 10 + order)]
            .map(str::to_owned)
    };
    let mut rows: Vec<_> =
        histories.iter().flat_map(|history| history.iter().enumerate().map(row)).collect();
    rows.shuffle(rng);
    if rng.random() {
        let object = |[l, c, r, o]: &[String; 4]| {
            format!("{}\n", serde_json::json!({ "l": l, "c": c, "r": r, "o": o }))
        };
        return rows.iter().map(object).collect::<String>().into();
    }
    let mut file = csv::WriterBuilder::new()
        .delimiter(*b",;\t".choose(rng).unwrap())
        .terminator(*[csv::Terminator::CRLF, csv::Terminator::Any(b'\n')].choose(rng).unwrap())
        .quote_style(*[csv::QuoteStyle::Always, csv::QuoteStyle::Necessary].choose(rng).unwrap())
        .from_writer(Vec::new());
    file.write_record(["L", "c", "R", "o"]).unwrap();
    rows.iter().for_each(|row| file.write_record(row).unwrap());
    file.into_inner().unwrap()
}

fn as_sequences(histories: &[Vec<TestAnswer>], rng: &mut Rng) -> Vec<u8> {
    let layout = rng.random_range(0..3);
    let record = |history: &Vec<TestAnswer>| {
        let list = |value: fn(&TestAnswer) -> String| {
            history.iter().map(value).collect::<Vec<_>>().join(",")
        };
        let (learner, concepts, results) =
            (&history[0].0, list(|row| row.1.clone()), list(|row| u8::from(row.2).to_string()));
        match layout {
            0 => format!("{learner},\"{concepts}\",\"{results}\"\n"),
            1 => format!("{learner}\n{concepts}\n{results}\n"),
            _ => format!("7,{learner}\n{concepts}\n{concepts}\n{results}\n"),
        }
    };
    let header = if layout == 0 { "uid,concepts,responses\n" } else { "" };
    (header.to_owned() + &histories.iter().map(record).collect::<String>()).into()
}

/// Histories, and the format and content of a file that holds them.
fn sample(rng: &mut Rng) -> (Vec<Vec<TestAnswer>>, Format, Vec<u8>) {
    if rng.random() {
        let histories = histories(rng, &["a", "é", "鳥", " ", ",", ";", "\"", "\t", "'", "\\"]);
        let file = as_table(&histories, rng);
        (histories, Format::Table, file)
    } else {
        let histories = histories(rng, &["0", "1", "2", "3"]);
        let file = as_sequences(&histories, rng);
        (histories, Format::Sequences, file)
    }
}

fn corrupt(mut bytes: Vec<u8>, rng: &mut Rng) -> Vec<u8> {
    for _ in 0..rng.random_range(1..4) {
        let at = rng.random_range(0..bytes.len());
        match rng.random_range(0..4) {
            0 => bytes.truncate(at + 1),
            1 => bytes[at] = rng.random(),
            2 => bytes.insert(at, *b"\n\",|-[".choose(rng).unwrap()),
            _ => bytes.extend_from_within(at..),
        }
    }
    bytes
}

#[test]
fn generated_files_round_trip() {
    for seed in 0..200 {
        let (histories, format, file) = sample(&mut stream("readers", seed));
        assert_eq!(read_back(format, &file).unwrap(), histories, "seed {seed}");
    }
}

#[test]
fn a_corrupt_file_is_read_or_rejected_as_bad_input() {
    let mut rejections = 0;
    for seed in 0..600 {
        let rng = &mut stream("damage", seed);
        let (_, format, file) = sample(rng);
        if let Err(error) = read_back(format, &corrupt(file, rng)) {
            assert!(error.is::<BadInput>(), "seed {seed}: {error:#}");
            rejections += 1;
        }
    }
    assert!(rejections > 300, "{rejections}");
}

#[test]
fn corrupt_image_features_are_rejected_or_read_unchanged() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("chunk.npz");
    npz::write(&file, &[5, 6, 7], &[0.5, 1.0, 2.0, 3.0, 4.0, 5.0].map(half::f16::from_f32))
        .unwrap();
    let read = || {
        let mut images = Vec::new();
        npz::read(&file, None, |id, features| {
            images.push((id.to_owned(), features.to_vec()));
            Ok(())
        })
        .map(|()| images)
    };
    let (intact, expected) = (fs::read(&file).unwrap(), read().unwrap());
    assert_eq!(expected[1], ("6".to_owned(), vec![2.0, 3.0]));
    for seed in 0..1000 {
        fs::write(&file, corrupt(intact.clone(), &mut stream("npz", seed))).unwrap();
        match read() {
            Ok(images) => assert_eq!(images, expected, "seed {seed}"),
            Err(error) => assert!(error.is::<BadInput>(), "seed {seed}: {error:#}"),
        }
    }
}
