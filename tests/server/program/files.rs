//! Files as people save them.

use std::io::Write;

use super::{User, keys, list};
use crate::prelude::*;

const CLEAN: &str = "wörd 1\n+44 20/7946\nBZh9\nx^2\n";

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut out = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    out.write_all(bytes).and_then(|()| out.finish()).unwrap()
}

pub fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn a_list_gives_the_same_filter_however_it_was_saved() {
    let (server, mut client) = start();
    let (user, windows) = (User::of(&server), format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")));
    client.run("BF.RESERVE empty 1e-9 100; COPY empty clean");
    client.add("clean", &CLEAN.lines().map(String::from).collect::<Vec<_>>());
    let spaced = CLEAN.replace('\n', " \t\n\n \n\u{a0}");
    let forms = [
        CLEAN.trim_end().into(),
        windows.clone().into(),
        CLEAN.replace('\n', "\r").into(),
        spaced.clone().into(),
        windows.repeat(2).into(),
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        [gzip(&CLEAN.as_bytes()[..9]), gzip(&CLEAN.as_bytes()[9..])].concat(),
        zstd::encode_all(&utf16(&windows, u16::to_le_bytes)[..], 1).unwrap(),
    ];
    for form in forms {
        client.run("COPY empty file REPLACE; COPY empty pipe REPLACE");
        user.write("list", &form).run("add file list");
        user.pipe("add pipe", &form).unwrap();
        assert_eq!(
            [client.digest_of("file"), client.digest_of("pipe")],
            [(); 2].map(|()| client.digest_of("clean"))
        );
    }
    let said = user.write("list", &spaced).run("check clean list");
    assert_eq!(
        (said.out, &said.summary[..]),
        (
            CLEAN.into(),
            "4 items, 4 of them probably present; the first is \"wörd 1\"; skipped 9 empty rows; spaces were trimmed from 4 items\n"
        )
    );
    assert_eq!(user.output("check clean list --exact"), "");
    assert_eq!(user.write("nothing", "").run("add clean nothing").summary, "0 items, 0 of them new\n");
}

#[test]
fn bytes_that_are_not_utf8_and_with_exact_spaces_stay_as_they_are() {
    let (server, mut client) = start();
    let (user, bytes) = (User::of(&server), b"caf\xe9\n\xff\xfeb\n c \n");
    user.pipe("add f --exact --error 1e-9", bytes).unwrap();
    let asked: [&[u8]; 4] = [b"caf\xe9", b"\xff\xfeb", b" c ", b"c"];
    assert_eq!(client.with::<[u8; 4]>("BF.MEXISTS f", &asked[..]), [1, 1, 1, 0]);
    assert_eq!(user.pipe("check f --exact", bytes).unwrap().out, bytes);
}

#[test]
fn check_prints_the_header_and_whole_rows_of_a_table() {
    let (server, _client) = start();
    let user = User::of(&server);
    user.pipe("add f --error 1e-9", b"555-0100\n555-0102\n").unwrap();
    for delimiter in [",", ";", "\t"] {
        let rows = [
            "when|Phone|note",
            "1|555-0100|\"a|\"\"b\"\"\nc\"",
            "2|555-0101|1,5",
            "3|\" 555-0102\"|",
            "4||x",
        ];
        let rows = rows.map(|row| {
            if delimiter == "," { row.replace("1,5", "x") } else { row.into() }.replace('|', delimiter)
        });
        for (title, end) in [("", "\n"), ("Calls of May\r\n\r\n", "\r\n"), ("Phone||\n||\n", "\n")] {
            user.write("calls.csv", title.replace('|', delimiter) + &rows.join(end) + end);
            for column in ["phone", "PHONE", "2"] {
                let line = format!("check f calls.csv --column {column}");
                assert_eq!(
                    user.output(&line),
                    format!("{}{end}{}{end}{}{end}", rows[0], rows[1], rows[3]),
                    "{title:?}"
                );
                assert_eq!(user.output(&(line + " --absent")), format!("{}{end}{}{end}", rows[0], rows[2]));
            }
            user.fails("check f calls.csv", r#"choose one with --column: 1 "when", 2 "Phone", 3 "note""#);
        }
    }
    assert_eq!(
        user.write("bare.csv", "555-0100,a\n555-0101,b\n").output("check f bare.csv --column 1"),
        "555-0100,a\n"
    );
    assert_eq!(
        user.write("one.csv", "phone\n\"555-0100\"\n555-0101\n").output("check f one.csv"),
        "\"555-0100\"\n"
    );
    user.write("t.tsv", "555-0100\t1 Main St, Springfield, IL\n")
        .write("s.csv", "a,b\n\"Wu\", \"555-0100\"\n");
    for line in ["t.tsv --column 1", "s.csv --column b", "bare.csv --column 1 --delimiter ,"] {
        assert_contains(user.run(&format!("check f {line}")).summary, ", 1 of them probably present");
    }
    assert_contains(user.pipe("check f", b"a,1\nb,2\n").unwrap().summary, "see --column");
    assert_eq!(
        user.write("hosts.csv", "localhost\na.com\n").run("check f hosts.csv").summary[..7],
        *"2 items"
    );
    assert_eq!(user.write("names.csv", "ann\nbob\n").output("check f names.csv --absent"), "ann\nbob\n");
}

#[test]
fn the_delimiter_is_the_sign_that_most_rows_have_outside_quotes() {
    let user = User::alone();
    user.pipe("add f --file f.bloom --error 1e-9", b"1\n2\n3;4\n").unwrap();
    for table in ["id;sum\n1;0,5\n2;0,7\n", "1;\"Wu, A\"\n2;\"Li, B\"\n", "1\ta;b\n2\tc\n", "3;4\n1\n5\n"] {
        let said = user.write("t.csv", table).run("check f t.csv --file f.bloom --column 1");
        assert_contains(said.summary, ", 2 of them probably present");
    }
    user.write("t.csv", "Title\n1;0,5\n2;0,7\n")
        .fails("check f t.csv --file f.bloom --column 1", "--delimiter");
}

#[test]
fn a_number_in_a_workbook_is_its_digits() {
    let (server, mut client) = start();
    let (user, mut book) = (User::of(&server), rust_xlsxwriter::Workbook::new());
    let sheet = book.add_worksheet().set_name("Calls").unwrap();
    sheet.write(0, 1, "Blocked callers").unwrap().write_row(2, 1, ["Name", "Phone"]).unwrap();
    sheet
        .write(3, 1, "Li, Wei")
        .unwrap()
        .write(3, 2, 13_800_138_000u64)
        .unwrap()
        .write(4, 2, "0123")
        .unwrap();
    book.add_worksheet();
    user.write("calls.xlsx", book.save_to_buffer().unwrap())
        .fails("add f calls.xlsx", r#"2 "Name", 3 "Phone""#);
    assert_contains(user.run("add f calls.xlsx --column phone").summary, "2 items, 2 of them new");
    assert_eq!(client.get::<[u8; 2]>("BF.MEXISTS f 13800138000 0123"), [1, 1]);

    book.add_worksheet().write(0, 0, "other").unwrap();
    user.write("calls.xlsx", book.save_to_buffer().unwrap())
        .fails("check f calls.xlsx --column phone", "--sheet: 1 \"Calls\"");
    assert_eq!(
        user.output("check f calls.xlsx --column 3 --sheet calls"),
        ",Name,Phone\n,\"Li, Wei\",13800138000\n,,0123\n"
    );
    assert_eq!(user.output("check f calls.xlsx --sheet 3 --absent"), "other\n");
}

#[test]
fn a_bad_file_is_refused_by_its_cause_before_anything_is_written() {
    let (server, mut client) = start();
    let (user, good) = (User::of(&server), list("", 0..100_000));
    let cases: [(&str, Vec<u8>, &str); 13] = [
        (
            "long",
            format!("{good}{}", "x".repeat(2 << 20)).into(),
            "long: line 100001 is over the limit of 1048576 bytes",
        ),
        ("cut.gz", gzip(good.as_bytes())[..5000].into(), "cut.gz: "),
        ("wide", utf16("a\nb\n", u16::to_le_bytes), "UTF-16 without a byte-order mark"),
        ("late.csv", format!("{good}a,b\n").into(), "line 100001 has more cells"),
        ("t.csv --column b", "a,b\n\"1,2\n3,4\n".into(), "line 2 has a quote that is not closed"),
        ("t.csv --column b", "a,b\n1,\"2\n3\"\n".into(), "line 2: the item has a line break"),
        ("t.csv --column c", "a,b\n1,2\n".into(), r#"no column "c"; the columns are 1 "a", 2 "b""#),
        ("t.csv --column a", "a,A\n1,2\n".into(), "columns 1 and 2 are both"),
        ("t.csv --column 1", "138001;0,50\n138002;0,75\n".into(), "say which with --delimiter"),
        ("t.csv --column phone", "name,phone\nWu,1\nLi, A,2\n".into(), "line 3 has more cells"),
        (
            "t.tsv --column 2",
            "\"Big\t1\nfoo\t2\nsize 5\"\t3\n".into(),
            "line 1 has a quote that is not closed",
        ),
        ("empty --replace", Vec::new(), "there are no items"),
        ("t.xlsx", b"PK\x03\x04 and no more".into(), "not an xlsx workbook"),
    ];
    for (arguments, bytes, cause) in cases {
        user.write(arguments.split(' ').next().unwrap(), bytes).fails(&format!("add f {arguments}"), cause);
    }
    user.write("good", good).fails("add f good missing", "missing: No such file");
    assert_contains(
        user.pipe("add f --column c", b"a,b\n").unwrap_err(),
        "standard input: there is no column",
    );
    assert_eq!(keys(&mut client), [""; 0]);
}
