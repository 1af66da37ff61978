//! Files that could be read wrongly in silence, and ordinary ones that take some care.

use std::os::unix::fs::{PermissionsExt, symlink};

use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};

use super::User;
use super::files::{gzip, utf16};
use crate::prelude::*;

/// A user with an empty set in a file.
fn user() -> User {
    let user = User::alone();
    user.run("add f --file f.bloom --error 1e-9 --capacity 1000");
    user
}

fn workbook(name: &str) -> Vec<u8> {
    std::fs::read(fixture(&format!("workbooks/{name}"))).unwrap()
}

#[test]
fn each_file_gives_just_its_items() {
    let mut long_window = zstd::Encoder::new(Vec::new(), 1).unwrap();
    long_window.window_log(31).unwrap();
    std::io::Write::write_all(&mut long_window, b"a\n").unwrap();
    let mut named = flate2::GzBuilder::new().filename("crmdata.csv").write(Vec::new(), Default::default());
    std::io::Write::write_all(&mut named, b"a\n").unwrap();
    let hosts =
        "# hosts, \"free\n\n127.0.0.1  localhost\r\n0.0.0.0\ta.com # ads\n  # more\n0.0.0.0 b.com#x\n";
    let cases: Vec<(&str, Vec<u8>, &[&str])> = vec![
        (
            "t --column 1 --no-header",
            "localhost,internal\nexample.com,ads\n".into(),
            &["localhost", "example.com"],
        ),
        ("t --column 1 --header", "host,kind\nexample.com,ads\n".into(), &["example.com"]),
        ("t --column 2 --header", "name,email\n".into(), &[]),
        ("t --column 2", ",email\n0,a@x.com\n".into(), &["a@x.com"]),
        ("t --column 1 --header", "id,,\n1,a,b\n".into(), &["1"]),
        ("t --column a", "\"a\", \"b\"\n\"1\", \"x\ny\"\n\"2\", \"z\"\n".into(), &["1", "2"]),
        ("t --header", "\nphone\n555\n".into(), &["555"]),
        ("t --column email", "Exported,May\n\nname,email\nA,a@x.com\n".into(), &["a@x.com"]),
        ("t", "\u{202a}+1 555\u{202c}\n\u{200b}7\n'+44\n[::1]\n".into(), &["+1 555", "7", "+44", "[::1]"]),
        ("t.csv", "=\"0601\"\n\"=\"\"0602\"\"\"\n1E11\n".into(), &["0601", "0602", "1E11"]),
        ("t --exact", "<html>\n4.47911E+11\n=\"1\"\n".into(), &["<html>", "4.47911E+11", "=\"1\""]),
        ("t --column 2 --delimiter space --comment #", hosts.into(), &["localhost", "a.com", "b.com"]),
        ("t --comment #", "#x\nhttp://a/#top # y\nb#z\n".into(), &["http://a/#top", "b"]),
        ("t --column b --comment #", "#x;\"y\na,b # z\n1,\"#2\"#z\n3,4 # z,z\n".into(), &["#2", "4"]),
        ("t --column b --delimiter |", "a|b\n1|2,3\n".into(), &["2,3"]),
        ("t --column b --delimiter ¦", "a¦b\n1¦2\n".into(), &["2"]),
        ("t --column b", "a,b\n\"x\n\ty\",2\n".into(), &["2"]),
        ("t.tsv --column b", "a\tb\n\"x\n\ty\"\t2\n".into(), &["2"]),
        ("t --column email", "\"name\", \"city\", \"email\"\n\"A\", \"B, C\", \"a@x\"\n".into(), &["a@x"]),
        ("t --column téléphone", "nom,Te\u{301}le\u{301}phone\nA,1\n".into(), &["1"]),
        ("t.gz", named.finish().unwrap(), &["a"]),
        ("t.gz", [gzip(b"a\n"), vec![0; 600], gzip(b"b\n"), vec![0; 9]].concat(), &["a", "b"]),
        ("t.zst", long_window.finish().unwrap(), &["a"]),
        ("t.xls --column phone", workbook("calls.xls"), &["13800138000", "0601"]),
        ("t.ods --column phone", workbook("calls.ods"), &["13800138000", "0601"]),
        ("t.xlsx --column name", workbook("error.xlsx"), &["Wu", "Li", "Ng"]),
    ];
    for (arguments, bytes, items) in cases {
        let user = user();
        user.write(arguments.split(' ').next().unwrap(), bytes).write("items", items.join("\n"));
        let all = format!("{0} item{1}, {0} of them", items.len(), if items.len() == 1 { "" } else { "s" });
        assert!(
            user.run(&format!("add f --file f.bloom {arguments}")).summary.starts_with(&all),
            "{arguments}"
        );
        assert_eq!(user.output("check f items --file f.bloom --exact --absent"), "", "{arguments}");
    }
}

#[test]
fn each_doubtful_file_is_refused_by_its_cause() {
    let mut tar = vec![0; 1024];
    tar[257..262].copy_from_slice(b"ustar");
    let user = user();
    let before = user.read("f.bloom");
    let cases: Vec<(&str, Vec<u8>, &str)> = vec![
        (
            "t --column email",
            "address,via\na@x.com,web\nb@x.com,email\nc@x.com,web\n".into(),
            "there is no column \"email\"",
        ),
        ("t --column email", "name,via\nann,web\n\nbob,email\ncy,web\n".into(), "there is no column"),
        ("t --column email", "name,city,email\nA,R,a@x.com\nB,b@x.com\n".into(), "line 3 has too few cells"),
        (
            "t --column 1",
            "localhost,internal\nexample.com,ads\nfoo.net,ads\n".into(),
            "--header or --no-header",
        ),
        ("t --column email", "name,via,\nAnn,web,\nBob,email,vip\n".into(), "there is no column"),
        ("t --column email", "name,via\nAnn,phone\nBob,email\nCy,c@x.com\n".into(), "there is no column"),
        (
            "t --column email",
            "name,email,city\nA,a@x.com,R\nb@x.com,Rome\n".into(),
            "line 3 has too few cells",
        ),
        ("t --column b --comment #", "a,b\n1,2 # x,\"y\n3,4\"\n".into(), "line 2: its comment has a quote"),
        ("t --column 2", "No.,name\n1,foo\n".into(), "--header or --no-header"),
        ("t", "<html\n lang=en>".into(), "an HTML page"),
        ("t", "{\"error\": \"Not found\"}\n".into(), "a JSON object"),
        ("t --column 2", "name,email\n".into(), "--header or --no-header"),
        (
            "t --column b",
            "a;b\nx;4,47911E+11\n".into(),
            "line 2: 4,47911E+11 is a number that a spreadsheet has rounded",
        ),
        ("t", "1\r\n4.47911E+11\r\n".into(), "line 2: 4.47911E+11 is"),
        ("t", "\n<!DOCTYPE html>\n<title>404</title>".into(), "an HTML page"),
        ("t", format!("[\n{}\"z\"]", "\"a\",\n".repeat(500)).into(), "a JSON array"),
        ("t", r"{\rtf1\ansi a\par}".into(), "RTF"),
        ("t", ["a\n".repeat(400).into(), utf16("\u{feff}b\n", u16::to_le_bytes)].concat(), "UTF-16"),
        ("t.tgz", gzip(&tar), "a tar archive"),
        ("t.xlsx --column phone", workbook("error.xlsx"), "row 4, column 2, has the error #N/A"),
        (
            "t.xlsx --column phone",
            workbook("formula.xlsx"),
            "row 4, column 2, has a formula with no stored value",
        ),
        ("t.xlsx", workbook("protected.xlsx"), "protected by a password"),
    ];
    for (arguments, bytes, cause) in cases {
        user.write(arguments.split(' ').next().unwrap(), bytes)
            .fails(&format!("add f --file f.bloom {arguments}"), cause);
    }
    assert_eq!(user.read("f.bloom"), before);
}

#[test]
fn rows_go_out_as_they_came_and_the_summary_tells_what_was_skipped() {
    let (user, rows) = (user(), "a,b,c\r\n1, \"x\",y\r\n2,é,y\n");
    let file = format!("\u{feff}Title\r\n{rows}\r\n3,,y\r\n#z\r\n");
    let said = user.write("t", file).run("check f t --file f.bloom --column b --absent --comment #");
    assert_eq!(String::from_utf8(said.out).unwrap(), format!("\u{feff}{rows}"));
    assert_contains(
        said.summary,
        r#"the first is "x"; line 2 is the header "a,b,c"; skipped 1 title row, 1 comment, 2 empty rows"#,
    );
}

#[test]
fn a_workbooks_text_stays_text_and_a_time_is_no_date() {
    let (user, mut book) = (user(), Workbook::new());
    let (sheet, time) = (book.add_worksheet(), ExcelDateTime::from_hms(9, 14, 0).unwrap());
    sheet.write_row(0, 0, ["+1202", "=1+1", "@SUM(1)", "a\n\tb"]).unwrap().write(0, 4, -1).unwrap();
    sheet.write_with_format(0, 5, &time, &Format::new().set_num_format("hh:mm")).unwrap();
    book.add_worksheet().write_blank(0, 0, &Format::new().set_bold()).unwrap();
    let printed = user
        .write("t.xlsx", book.save_to_buffer().unwrap())
        .output("check f t.xlsx --file f.bloom --column 1 --absent");
    assert_eq!(printed, "'+1202,'=1+1,'@SUM(1),\"a\n\tb\",-1,09:14:00\n");
    user.write("t.csv", printed).run("add f t.csv --file f.bloom --column 1");
    assert_eq!(user.output("check f t.xlsx --file f.bloom --column 1 --absent"), "");
}

#[test]
fn a_saved_set_keeps_its_mode_and_kind_and_takes_writers_through_a_link_in_turn() {
    let (user, other) = (User::alone(), User::alone());
    user.write("a", "a\n").run("add f a --file f.bloom --deletable --shards 4 --error 1e-9");
    std::fs::set_permissions(user.path("f.bloom"), PermissionsExt::from_mode(0o666)).unwrap();
    symlink(user.path("f.bloom"), other.path("link")).unwrap();
    let mut slow = user.spawn("add f --file f.bloom");
    let folder = std::fs::File::open(user.path("")).unwrap();
    wait_until("the first writer has the lock", || folder.try_lock().map(|()| folder.unlock()).is_err());
    let quick = other.write("b", "b\n").spawn("add f b --file link");
    std::thread::sleep(std::time::Duration::from_millis(200));
    std::io::Write::write_all(slow.stdin.as_mut().unwrap(), b"c\n").unwrap();
    [slow, quick].into_iter().for_each(|child| drop(super::finish(child).unwrap()));
    assert_eq!(user.pipe("check f --file f.bloom", b"a\nb\nc\n").unwrap().out, b"a\nb\nc\n");
    assert_eq!(user.path("f.bloom").metadata().unwrap().permissions().mode() & 0o777, 0o666);
    user.write("cut.bloom", &user.read("f.bloom")[..50])
        .fails("add f a --file cut.bloom --replace", "damaged or cut short");
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_in_shared_memory_is_no_pipe() {
    let file = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    std::fs::write(&file, "a\n").unwrap();
    assert_contains(
        User::alone().run(&format!("add f --file f.bloom {}", file.path().display())).summary,
        "for 100 items",
    );
}
