//! Importing image features from NPZ files.

use std::io::{Cursor, Write};

use half::f16;
use rand::RngExt;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::support::*;

const IMAGES: usize = 60;

/// One `.npy` entry, as NumPy lays it out.
fn array(
    name: &str,
    descr: &str,
    shape: &str,
    values: impl IntoIterator<Item = u8>,
) -> (String, Vec<u8>) {
    let order = if name.ends_with("fortran") { "True" } else { "False" };
    let header = format!(
        "{:<117}\n",
        format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}")
    );
    (
        format!("{name}.npy"),
        b"\x93NUMPY\x01\x00\x76\x00".iter().copied().chain(header.bytes()).chain(values).collect(),
    )
}

fn npz(method: CompressionMethod, arrays: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in arrays {
        archive
            .start_file(
                name,
                SimpleFileOptions::DEFAULT.compression_method(method).large_file(true),
            )
            .unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// The first feature says whether the image is easy. All are exact in 16 bits.
fn features(image: usize) -> [f32; 2] {
    [(image % 2) as f32, image as f32 / 64.0]
}

fn all_features() -> impl Iterator<Item = f32> {
    (0..IMAGES).flat_map(features)
}

fn ids(name: &str) -> (String, Vec<u8>) {
    array(name, "<i8", "(60,)", (0..IMAGES as i64).flat_map(i64::to_le_bytes))
}

fn matrix(name: &str, values: impl Iterator<Item = f32>) -> (String, Vec<u8>) {
    array(name, "<f4", "(60, 2)", values.flat_map(f32::to_le_bytes))
}

/// A table in which odd images are answered correctly, with `arrays` as their features.
fn project(arrays: &[(String, Vec<u8>)]) -> Project {
    let (project, mut rng) = (Project::new(), rng(0));
    let row = |row: usize| {
        let image = rng.random_range(0..IMAGES);
        format!("{},c,{image},{}\n", row / 10, image % 2)
    };
    project.write("t.csv", "l,c,i,r\n".to_owned() + &(0..200).map(row).collect::<String>());
    project.write("f/chunk_0.npz", npz(CompressionMethod::Stored, arrays));
    let data = "format = 'table', path = 't.csv', image_features = 'f', columns = { learner = 'l', concept = 'c', item = 'i', correct = 'r' }";
    project.write(
        "e.toml",
        format!("set.data = {{ {data} }}\n{}set.model.context = 'image'", runs(&["logistic"])),
    );
    project
}

#[test]
fn every_layout_that_numpy_writes_gives_the_same_store() {
    let project = project(&[ids("asset_id"), matrix("features", all_features())]);
    let first = project.run("");
    assert_eq!(first.test("logistic", "auc"), 1.0);

    let text = |id: usize| {
        format!("{id:\0<2}").chars().flat_map(|c| (c as u32).to_le_bytes()).collect::<Vec<_>>()
    };
    let by_column = (0..2).flat_map(|column| (0..IMAGES).map(move |image| features(image)[column]));
    let layouts = [
        vec![
            array(
                "arr_0",
                "<f2",
                "(60, 2)",
                all_features().flat_map(|x| f16::from_f32(x).to_le_bytes()),
            ),
            ids("arr_1"),
        ],
        vec![
            array("names", "<U2", "(60,)", (0..IMAGES).flat_map(text)),
            matrix("x", all_features()),
        ],
        vec![
            ids("keys"),
            array("x", ">f8", "(60, 2)", all_features().flat_map(|x| f64::from(x).to_be_bytes())),
        ],
        vec![ids("ids"), matrix("fortran", by_column), array("species", "<i8", "(60,)", [0; 480])],
        vec![
            ids("asset_id"),
            array("paths", "|O", "(60,)", *b"\x80\x04."),
            array("x", "<f4", "(60, 1, 2)", all_features().flat_map(f32::to_le_bytes)),
        ],
        (0..IMAGES)
            .map(|id| {
                array(
                    &id.to_string(),
                    "<f4",
                    "(2,)",
                    features(id).into_iter().flat_map(f32::to_le_bytes),
                )
            })
            .collect(),
    ];
    for (index, arrays) in layouts.iter().enumerate() {
        project.write("f/chunk_0.npz", npz(CompressionMethod::Deflated, arrays));
        assert_eq!(
            project.run("").json["steps"]["ran"],
            1,
            "layout {index}: only the import should be repeated"
        );
    }
    assert_eq!(
        project.run("--set data.image_precision=f32").predictions("logistic"),
        first.predictions("logistic")
    );
}

#[test]
fn a_backbone_is_chosen_among_the_arrays_of_a_file() {
    let project = project(&[
        ids("id"),
        matrix("resnet", all_features().map(|_| 0.0)),
        matrix("dinov2", all_features()),
    ]);
    project.cb("run e.toml").refused(&["several matrices", "data.backbone"]);
    project.cb("run e.toml --set data.backbone=dinov3").refused(&["did you mean `dinov2`"]);
    assert_eq!(project.run("--set data.backbone=dino").test("logistic", "auc"), 1.0);
    assert_eq!(project.run("--set data.backbone=resnet").test("logistic", "auc"), 0.5);
}

#[test]
fn images_without_features_are_masked_and_counted() {
    let values =
        (0..IMAGES).flat_map(|image| if image == 7 { [f32::NAN; 2] } else { features(image) });
    let project = project(&[ids("id"), matrix("x", values)]);
    let rows = project.read("t.csv").matches(",c,7,").count();
    assert!(rows > 0);
    assert_contains(
        &project.run("").warnings(),
        &[&format!("{rows} rows have an image without features")],
    );
}

#[test]
fn a_file_that_cannot_be_used_is_rejected_with_the_cause() {
    let project = project(&[]);
    let shifted = array("id", "<i8", "(60,)", (100..160_i64).flat_map(i64::to_le_bytes));
    for (arrays, parts) in [
        (
            vec![array("id", "|O", "(60,)", *b"\x80\x04."), matrix("x", all_features())],
            &["chunk_0.npz", "pickled", "np.stack"][..],
        ),
        (
            vec![ids("id"), array("x", "<f4", "(60, 999999999999)", [0; 8])],
            &["shorter than its shape"],
        ),
        (
            vec![ids("id"), array("x", "<f4", "(60, 300000)", vec![0; 72_000_000])],
            &["expands more than 200 times"],
        ),
        (
            vec![ids("id"), matrix("x", all_features().map(|x| x * 1e6))],
            &["too large for 16 bits", "image_precision"],
        ),
        (vec![shifted, matrix("x", all_features())], &["no id in the image features matches"]),
        (vec![matrix("x", all_features())], &["no array of 60 ids"]),
    ] {
        project.write("f/chunk_0.npz", npz(CompressionMethod::Deflated, &arrays));
        project.cb("run e.toml").refused(parts);
    }
}
