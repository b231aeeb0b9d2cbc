//! What a transcript keeps, and for whom.

use super::*;

fn transcript(limit: usize, plain: bool, keeps: Unread) -> Transcript {
    Transcript::new(limit, Charset::Utf8, plain, keeps, true)
}

fn print(transcript: &mut Transcript, pieces: &[(usize, &[u8])]) {
    for &(stream, bytes) in pieces {
        transcript.push(stream, bytes).unwrap();
    }
}

fn streams(transcript: &Transcript) -> [&[u8]; 2] {
    let kept = transcript.conclusion().unwrap().as_ref().unwrap();
    kept.each_ref().map(|it| &it.bytes[..])
}

#[test]
fn merging_the_streams_splits_no_character() {
    let mut it = transcript(99, false, Unread::Everything);
    print(&mut it, &[(0, b"a\xC3"), (1, b"b"), (0, b"\xA9")]);
    assert_eq!(it.take_unread().unwrap().bytes, "abé".as_bytes());
    assert!(!it.has_unread());
    it.conclude();
    assert_eq!(streams(&it), ["aé".as_bytes(), b"b"]);
}

#[test]
fn the_listener_gets_what_the_limit_omits_and_one_last_piece() {
    let mut it = transcript(4, false, Unread::Nothing);
    print(&mut it, &[(0, b"0123456789"), (1, b"\xC3")]);
    assert_eq!(it.take_news(false), Some((b"0123456789".into(), false)));
    assert_eq!((it.take_news(false), it.has_unread()), (None, false));
    it.conclude();
    assert_eq!(streams(&it), [&b"0189"[..], b"\xC3"]);
    assert_eq!(it.take_news(true), Some((b"\xC3".into(), true)));
    assert!(it.has_listener());
    assert_eq!((it.take_news(true), it.has_listener()), (None, false));
}

#[test]
fn what_leftovers_print_is_only_kept_as_unread() {
    for plain in [false, true] {
        let mut it = transcript(99, plain, Unread::Afterwards);
        print(&mut it, &[(0, b"own\n")]);
        it.conclude();
        assert!(!it.has_unread());
        print(&mut it, &[(0, b"late\n")]);
        assert_eq!(it.take_unread().unwrap().bytes, b"late\n");
        assert_eq!(it.take_news(true), Some((b"own\n".into(), true)));
        assert_eq!(streams(&it)[0], b"own\n");
    }
}

#[test]
fn plain_text_keeps_only_the_last_state_of_a_line() {
    let mut it = transcript(99, true, Unread::Everything);
    print(&mut it, &[(0, b"10%"), (0, b"\r\x1b[1m99%\n"), (1, b"bad")]);
    assert!(it.has_unread());
    assert_eq!(it.take_unread().unwrap().bytes, b"99%\nbad");
    it.conclude();
    assert_eq!(streams(&it), [&b"99%\n"[..], b"bad"]);
}

#[test]
fn a_slow_listener_holds_the_command_up_until_it_goes_or_the_command_ends() {
    for end in [Transcript::drop_news, Transcript::conclude] {
        let mut it = transcript(4, false, Unread::Nothing);
        print(&mut it, &[(0, &vec![b'x'; BACKLOG - 1])]);
        assert!(!it.is_backed_up());
        print(&mut it, &[(1, b"x")]);
        assert!(it.is_backed_up());
        end(&mut it);
        assert!(!it.is_backed_up());
    }
}

#[test]
fn an_abandoned_transcript_keeps_nothing() {
    let mut it = transcript(99, false, Unread::Everything);
    print(&mut it, &[(0, b"before")]);
    it.abandon();
    print(&mut it, &[(0, b"after")]);
    assert_eq!(
        (it.len(), it.has_unread(), it.has_news()),
        (0, false, false)
    );
}
