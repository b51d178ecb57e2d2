//! Writes a canvas as a PDF of one page, with the part of the font that it uses.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use pdf_writer::types::{CidFontType, FontFlags, LineCapStyle, SystemInfo, UnicodeCmap};
use pdf_writer::{Content, Finish, Name, Pdf, Rect, Ref, Str};
use subsetter::GlyphRemapper;

use super::canvas::{
    Anchor, Canvas, Colour, FONT, FONT_SIZE, Point, Shape, Stroke, advance, text_width,
};

/// Points for each pixel. A chart then fits one column of a two-column paper, with 7-point text.
const SCALE: f32 = 0.52;
const FONT_KEY: Name = Name(b"F");
const FONT_NAME: Name = Name(b"CHARTS+DejaVuSans");

pub fn write(canvas: &Canvas) -> Result<Vec<u8>> {
    let texts = canvas.shapes.iter().filter_map(|shape| match shape {
        Shape::Text { text, .. } => Some(text),
        _ => None,
    });
    // A character's code is its place in this list.
    let characters = Vec::from_iter(BTreeSet::from_iter(texts.flat_map(|text| text.chars())));
    let (width, height) = (SCALE * canvas.width as f32, SCALE * canvas.height as f32);
    let mut content = Content::new();
    content.transform([SCALE, 0.0, 0.0, -SCALE, 0.0, height]);
    canvas.shapes.iter().for_each(|shape| draw(shape, &characters, &mut content));

    let (mut pdf, mut next) = (Pdf::new(), Ref::new(1));
    // Older releases of pdfTeX warn about anything later.
    pdf.set_version(1, 5);
    let [catalog, pages, page, contents] = [(); 4].map(|()| next.bump());
    let font = embed_font(&characters, &mut pdf, &mut next)?;
    pdf.catalog(catalog).pages(pages);
    pdf.pages(pages).kids([page]).count(1);
    let mut page = pdf.page(page);
    page.parent(pages).media_box(Rect::new(0.0, 0.0, width, height)).contents(contents);
    page.resources().fonts().pair(FONT_KEY, font);
    page.finish();
    pdf.stream(contents, &content.finish());
    Ok(pdf.finish())
}

fn draw(shape: &Shape, characters: &[char], content: &mut Content) {
    match *shape {
        Shape::Line(ref points, stroke) => {
            draw_line(points, stroke, LineCapStyle::ButtCap, content)
        }
        Shape::Dot { centre, radius, colour } => {
            draw_line(
                &[centre; 2],
                Stroke::solid(colour, 2.0 * radius),
                LineCapStyle::RoundCap,
                content,
            );
        }
        Shape::Polygon(ref points, colour) => {
            let [red, green, blue] = channels(colour);
            trace(points, content.set_fill_rgb(red, green, blue)).fill_nonzero();
        }
        Shape::Text { at: (x, y), ref text, anchor, colour } => {
            let ([red, green, blue], width) = (channels(colour), text_width(text));
            let matrix = match anchor {
                Anchor::Left => [1.0, 0.0, 0.0, -1.0, x, y],
                Anchor::Centre => [1.0, 0.0, 0.0, -1.0, x - width / 2.0, y],
                Anchor::Right => [1.0, 0.0, 0.0, -1.0, x - width, y],
                Anchor::Upright => [0.0, -1.0, -1.0, 0.0, x, y + width / 2.0],
            };
            let code =
                |character| characters.partition_point(|&other| other < character) as u16 + 1;
            let codes = Vec::from_iter(text.chars().map(code).flat_map(u16::to_be_bytes));
            content
                .set_fill_rgb(red, green, blue)
                .begin_text()
                .set_font(FONT_KEY, FONT_SIZE as f32);
            content.set_text_matrix(matrix.map(|value| value as f32)).show(Str(&codes)).end_text();
        }
    }
}

fn draw_line(points: &[Point], stroke: Stroke, cap: LineCapStyle, content: &mut Content) {
    let [red, green, blue] = channels(stroke.colour);
    content.set_stroke_rgb(red, green, blue).set_line_width(stroke.width as f32).set_line_cap(cap);
    trace(points, content.set_dash_pattern(stroke.dashes.iter().copied(), 0.0)).stroke();
}

fn trace<'a>(points: &[Point], content: &'a mut Content) -> &'a mut Content {
    for (index, &(x, y)) in points.iter().enumerate() {
        if index == 0 {
            content.move_to(x as f32, y as f32)
        } else {
            content.line_to(x as f32, y as f32)
        };
    }
    content
}

fn channels(Colour(colour): Colour) -> [f32; 3] {
    let [_, channels @ ..] = colour.to_be_bytes();
    channels.map(|channel| f32::from(channel) / 255.0)
}

/// A font whose codes from 1 on are these characters.
fn embed_font(characters: &[char], pdf: &mut Pdf, next: &mut Ref) -> Result<Ref> {
    let [font, descendant, descriptor, file, glyph_map, text_map] = [(); 6].map(|()| next.bump());
    let identity =
        SystemInfo { registry: Str(b"Adobe"), ordering: Str(b"Identity"), supplement: 0 };
    let (mut used, mut glyphs) = (GlyphRemapper::new(), vec![0, 0]);
    let mut texts = UnicodeCmap::<u16>::new(Name(b"Characters"), identity);
    for (code, &character) in (1..).zip(characters) {
        glyphs.extend(
            used.remap(FONT.glyph_index(character).map_or(0, |glyph| glyph.0)).to_be_bytes(),
        );
        texts.pair(code, character);
    }
    let subset =
        subsetter::subset(FONT.raw_face().data, 0, &used).map_err(|error| anyhow!("{error}"))?;

    pdf.type0_font(font)
        .base_font(FONT_NAME)
        .encoding_predefined(Name(b"Identity-H"))
        .descendant_font(descendant)
        .to_unicode(text_map);
    pdf.cid_font(descendant)
        .subtype(CidFontType::Type2)
        .base_font(FONT_NAME)
        .system_info(identity)
        .font_descriptor(descriptor)
        .cid_to_gid_map_stream(glyph_map)
        .widths()
        .consecutive(1, characters.iter().map(|&character| 1000.0 * advance(character) as f32));
    let thousandths = |units: i16| 1000.0 * f32::from(units) / f32::from(FONT.units_per_em());
    let bounds = FONT.global_bounding_box();
    let [left, bottom, right, top] =
        [bounds.x_min, bounds.y_min, bounds.x_max, bounds.y_max].map(thousandths);
    pdf.font_descriptor(descriptor)
        .name(FONT_NAME)
        .flags(FontFlags::SYMBOLIC)
        .bbox(Rect::new(left, bottom, right, top))
        .italic_angle(0.0)
        .ascent(thousandths(FONT.ascender()))
        .descent(thousandths(FONT.descender()))
        .cap_height(730.0)
        .stem_v(90.0)
        .font_file2(file);
    pdf.stream(file, &subset).pair(Name(b"Length1"), subset.len() as i32);
    pdf.stream(glyph_map, &glyphs);
    pdf.cmap(text_map, &texts.finish());
    Ok(font)
}
