//! The Hub's addresses, outages and own cache, and the checks before a large download.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use arrow_array::{ArrayRef, FixedSizeBinaryArray, Int32Array, RecordBatch};
use parquet::arrow::ArrowWriter;
use ring::digest;

use crate::download::{ADDRESS, Hub, hex, project_and_hub, routes};
use crate::support::*;

const FETCH: &str = "data fetch e.toml --only elo";

#[test]
fn an_outage_of_some_seconds_is_waited_out_aloud() {
    let (project, hub) = project_and_hub();
    hub.faults.lock().unwrap().outages = 4;
    assert_contains(&hub.cb(&project, FETCH, &[]).expect(0).stderr, &["503", "retrying in 8 s"]);
}

#[test]
fn the_hubs_own_forms_of_address_are_read() {
    let (project, hub) = project_and_hub();
    let converted = format!("{FETCH} --set data.path={ADDRESS}@refs/convert/parquet/v1");
    assert_eq!(hub.cb(&project, &converted, &[]).expect(0).stdout.lines().count(), 3);

    let files = ["config.json", "model.safetensors"].map(|name| (name.to_owned(), b"{}".to_vec()));
    let hub = Hub::start("models", files.into());
    assert_eq!(
        hub.cb(&project, "data fetch hf://models/lab/quiz", &[]).expect(0).stdout.lines().count(),
        2
    );
}

#[test]
fn intact_files_in_the_hubs_own_cache_are_used_online_and_offline() {
    let (project, hub) = project_and_hub();
    let (repo, table) = ("hf/hub/datasets--lab--quiz", |name| {
        fs::read(project.path(format!("quiz/participant_data/{name}.parquet"))).unwrap()
    });
    project.write(&format!("{repo}/refs/main"), "abc");
    project.write(
        &format!("{repo}/snapshots/abc/v1/answers/train-00000-of-00001.parquet"),
        table("train"),
    );
    project.write(&format!("{repo}/blobs/{}", hex(&digest::SHA256, &table("test"))), table("test"));
    let offline = hub.cb(&project, FETCH, &[("HF_HUB_OFFLINE", "1")]).expect(0);
    assert_contains(&offline.stderr, &["may not be all"]);
    assert!(hub.hub.take().is_empty());

    project.write(
        &format!("{repo}/snapshots/abc/v1/answers/validation.parquet"),
        vec![0; table("val").len()],
    );
    hub.cb(&project, "run e.toml --only elo", &[]).expect(0);
    assert_eq!(routes(&hub.cdn), ["/v1/answers/validation.parquet"]);
}

#[test]
fn one_table_and_one_feature_file_are_checked_before_the_rest_are_fetched() {
    let (project, _) = project_and_hub();
    let table =
        |name| fs::read(project.path(format!("quiz/participant_data/{name}.parquet"))).unwrap();
    let tables = ["train", "val", "test"]
        .map(|name| (format!("data/{name}-00000-of-00001-9f86d081884c7d65.parquet"), table(name)));
    let features =
        (0..3).map(|chunk| (format!("features/chunk_{chunk}.npz"), b"not a zip file".to_vec()));
    let hub = Hub::start("datasets", BTreeMap::from_iter(tables.into_iter().chain(features)));

    hub.cb(&project, "run e.toml --set data.columns.learner=person", &[])
        .refused(&["`person`", "`data.columns.learner`"]);
    assert_eq!(hub.cdn.take().len(), 1);
    hub.cb(&project, "data fetch e.toml", &[]).refused(&[
        "chunk_",
        "`data.backbone`",
        "`data.image_features`",
    ]);
    assert_eq!(routes(&hub.cdn).iter().filter(|route| route.ends_with(".npz")).count(), 1);
}

#[test]
fn uuids_in_parquet_are_read_as_text() {
    let project = Project::new();
    let learners = (0..200_u128).map(|row| (row / 10 + (0xab << 120)).to_be_bytes());
    let columns: [(&str, ArrayRef); 3] = [
        ("l", Arc::new(FixedSizeBinaryArray::try_from_iter(learners).unwrap())),
        ("c", Arc::new(Int32Array::from_iter_values((0..200).map(|row| row % 3)))),
        ("r", Arc::new(Int32Array::from_iter_values((0..200).map(|row| row % 2)))),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    project.write("t.parquet", writer.into_inner().unwrap());
    let data = "set.data = { format = 'table', path = 't.parquet', columns = { learner = 'l', concept = 'c', correct = 'r' } }";
    project.write("e.toml", format!("{data}\n{}", runs(&["elo"])));
    assert!(
        project.run("").predictions("elo")[0]
            .learner
            .starts_with("ab000000-0000-0000-0000-0000000000")
    );
}
