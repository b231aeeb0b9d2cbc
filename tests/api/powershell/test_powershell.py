"""A shell on PowerShell. Each start takes a second, so a command here asks several things."""

import json
import os
import sys

import proctree_native as pt
import pytest
from support import PATIENCE, assert_gone, program, python, wait_gone, wait_until

pytestmark = pytest.mark.timeout(20 * PATIENCE)


def told(shell, command, **options):
    return shell.run(command, **options).stdout.splitlines()


def test_the_state_carries_over_and_into_another_shell(scope, shell, pwsh, home):
    first = """
        cd -LiteralPath 'sub é [1]'; $env:GREETING = 'привет & 雪'
        $list = 1, 2; $same = @{ it = $list }
        function twice($n) { 2 * $n }; Set-Alias double twice; Get-Item missing -ErrorAction Ignore
    """
    outcome = shell.run(first)
    assert (outcome.stdout, outcome.returncode) == ("", 1)
    assert (shell.cwd, shell.env["GREETING"]) == (str(home / "sub é [1]"), "привет & 雪")
    assert [it for it in shell.env if "$" in it or "DIAGNOSTICS" in it.upper()] == []
    resumed = scope.shell(pwsh, state=shell.save())
    second = "$?; $same.it[0] = 5; double $list[0]; $env:GREETING; Split-Path -Leaf $PWD"
    assert told(resumed, second) == ["False", "10", "привет & 雪", "sub é [1]"]


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("{3}", 3),
        ("{3}; 'went on'", 0),
        ("{3} | Select-Object -First 5", 3),
        ("{3}; Get-Item missing", 1),
        ("Get-Item missing; {3}", 3),
        ("{0} 2>&1", 0),
        ("{3} 2>&1", 3),
        ("no-such-program", 1),
        ("throw 'it'", 1),
        ("if (", 1),
        ("exit 7; 'no'", 7),
        ("try { exit 2 } finally { {0} }", 2),
        ("if ($true) { Get-Item missing; return }; 'no'", 1),
        ("{3}; return 'went on'", 0),
        ("{0}; Get-Item missing; break", 1),
        ("{3}; 1..3 | ForEach-Object { continue }", 0),
        ("Get-Item missing; break nowhere", 1),
        ("$it = $({0}; Get-Item missing; return)", 1),
        ("function leave { Get-Item missing; exit 0 }; leave; break", 0),
        ("foreach ($it in 1) { $it; break }; Invoke-Expression 'exit 5'", 5),
        ("end { KEEP; {0}; Get-Item missing }", 1),
        ("begin { KEEP; {3} } end { 'went on' }", 0),
        ("begin { KEEP; 'begun'; exit 6 } end { 'no' }", 6),
    ],
)
def test_the_exit_code(shell, called, command, code):
    text = command if "KEEP" in command else f"KEEP; {command}"
    text = text.replace("KEEP", "$env:KEPT = 'yes'")
    for it in (0, 3):
        source = f"import sys; print('warning', file=sys.stderr); sys.exit({it})"
        text = text.replace(f"{{{it}}}", called(python(source)))
    outcome = shell.run(text)
    assert outcome.returncode == code, outcome.stdout
    assert ("KEPT" in shell.env) == (command != "if (")
    assert bool(outcome.stdout) == (code != 7)
    assert "__pt" not in outcome.stdout


def test_an_earlier_programs_code_is_not_a_later_commands(shell, called):
    words = python("raise SystemExit(3)")
    assert shell.run(words).returncode == 3
    outcome = shell.run("$LASTEXITCODE; Get-Item missing -ErrorAction Ignore")
    assert (outcome.stdout, outcome.returncode) == ("3\n", 1)
    assert shell.run(called(words)).returncode == 3
    assert shell.run("exit $LASTEXITCODE").returncode == 3


def test_text_is_utf8_both_ways_and_nothing_else_is_in_it(shell, called):
    copy = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read().strip().hex().encode())"
    command = (
        f"\ufeff'é雪'\r\n[Console]::In.ReadLine()\r\n"
        f"'雪' | {called(python(copy))} | Write-Output\r\n"
        f"{called(python('import os; os.write(1, bytes([0xc3, 0xa9]))'))} | % {{ [int]$_[0] }}\r\n"
        "Write-Progress -Activity busy -PercentComplete 5; Write-Error 'wrong é'"
    )
    outcome = shell.run(command, input="ж\n", stderr=pt.PIPE, plain=False)
    assert outcome.stdout.splitlines() == ["é雪", "ж", "雪".encode().hex(), "233"]
    assert "wrong é" in outcome.stderr
    assert not any(it in outcome.stderr for it in ("CLIXML", "\x1b", "busy <"))


def test_a_table_is_printed_whole(shell):
    lines = told(shell, "[pscustomobject]@{ Name = 'one'; Size = 1 }; exit")
    assert [it.split() for it in lines if it] == [["Name", "Size"], ["----", "----"], ["one", "1"]]


def test_a_list_is_exact_words(shell):
    words = ["a b", 'q"', "", "$x;", "it\u2019s", "%OS%"]
    assert json.loads(shell.run(program("arguments", *words)).stdout) == words
    assert told(shell, ["Write-Output", "-InputObject", "it\u2019s $x; 'y'"]) == [
        "it\u2019s $x; 'y'"
    ]


def test_modules_classes_drives_and_a_files_functions_carry_over(shell, home):
    (home / "tools.psm1").write_text("'noise'; function hidden { 4 }; function Get-It { hidden }")
    (home / "lib.ps1").write_text("function where-from { Split-Path -Leaf $PSCommandPath }")
    first = """using namespace System.Text
        Import-Module ./tools.psm1; . ./lib.ps1; $null = New-PSDrive work FileSystem $PWD
        class Point { [int]$X; [int] Twice() { return 2 * $this.X } }
        enum Colour { Red; Green }
        $point = [Point]@{ X = 3 }; $colour = [Colour]::Green; $file = Get-Item lib.ps1
        Write-Error 'earlier' 2>$null; cd ..
    """
    assert told(shell, first) == []
    second = (
        "Get-It; where-from; $point.Twice(); [int]$colour; [StringBuilder].Name; "
        'Test-Path work:/lib.ps1; $file.BaseName; "$($Error[0])"; $Error.Count'
    )
    expected = ["4", "lib.ps1", "6", "1", "StringBuilder", "True", "lib", "earlier", "1"]
    assert told(shell, second) == expected
    assert told(shell, second) == expected


def test_each_custom_object_stays_itself(shell):
    first = """
        $one, $two = '[{"Id": 1}, {"Id": 2}]' | ConvertFrom-Json | % { $_ }; $same = $two
        $one | Add-Member ScriptMethod Next { $this.Id + 10 }
        $one | Add-Member AliasProperty Key Id
    """
    assert told(shell, first) == []
    assert told(shell, "$one.Key; $one.Next(); $same.Id += 1; $two.Id") == ["1", "11", "3"]


def test_no_output_is_not_null(shell):
    shell.run("""
        $none = Get-ChildItem *.missing; $empty = $null
        $table = @{ it = & {} }; $object = [pscustomobject]@{ it = & {} }
    """)
    counts = "@($none).Count; @($empty).Count; @($table.it).Count; @($object.it).Count"
    assert told(shell, counts) == ["0", "1", "0", "0"]


def test_an_empty_table_keeps_its_way_with_case(shell):
    shell.run("$exact = [hashtable]::new(); $usual = @{}")
    assert told(shell, "$exact, $usual | % { $_['a'] = $_['A'] = 1; $_.Count }") == ["2", "1"]


def test_what_select_string_found_carries_over(shell, home):
    (home / "notes").write_text("one\nSize=12 size=3\n")
    shown = "$found; $found.Matches | % { $_.Groups[1].Value }"
    first = told(shell, f"$found = Select-String 'size=(\\d+)' notes -AllMatches; {shown}")
    assert [it for it in first if it] == ["notes:2:Size=12 size=3", "12", "3"]
    assert told(shell, shown) == first


def test_the_directory_of_dotnet_does_not_follow_cd(shell, home):
    shell.run("cd -LiteralPath 'sub é [1]'")
    assert told(shell, "[IO.Path]::GetFullPath('file')") == [str(home / "file")]


def test_a_line_says_that_a_kept_file_has_changed_when_it_is_read(shell, home):
    (home / "file").write_text("1")
    shell.run("$file = Get-Item file")
    assert told(shell, "[IO.File]::WriteAllText('file', '22'); $file.Length") == ["1"]
    assert told(shell, "'other'") == ["other"]
    length, note = told(shell, "$file.Length")
    assert length == "2"
    assert note.startswith("[$file was read anew, and a file in it has changed")


def test_a_line_says_once_what_an_error_or_a_string_has_lost(shell):
    first = "try { 1 / 0 } catch { $caught = $_ }; $text = 'a' | Add-Member Tag 1 -PassThru"
    assert [it[:21] for it in told(shell, first)] == [
        "[$caught keeps the me",
        "[$text keeps its valu",
    ]
    assert told(shell, "$caught.FullyQualifiedErrorId; $text") == ["RuntimeException", "a"]


def test_a_line_says_once_what_could_not_be_kept(shell):
    lines = told(shell, "$watch = [Diagnostics.Stopwatch]::new(); $null = Start-ThreadJob { 1 }")
    assert [it[:22] for it in lines] == ["[$watch keeps the prop", "[PowerShell's jobs hav"]
    assert told(shell, "$watch.IsRunning") == ["False"]


def test_no_command_wedges_it(shell):
    hostile = (
        "Remove-Variable * -ErrorAction Ignore; function Get-Module { throw }; "
        "Set-Alias Out-String x; $kept = 1; $env:PATH = ''; $loop = @{}; $loop.self = $loop; "
        "$out = $in = $value = 2; Set-StrictMode -Version 3; "
        "$ErrorActionPreference = 'Stop'; $WhatIfPreference = $true; break"
    )
    assert told(shell, hostile) == []
    assert told(shell, "$kept + $out + $in + $value; $loop.self.self.Count") == ["7", "1"]


def test_a_large_state_carries_over(shell):
    shell.run('$lines = foreach ($n in 1..50000) { "line $n" }; $text = "x" * 2e6')
    assert told(shell, "$lines[-1]; $lines.Count; $text.Length") == [
        "line 50000",
        "50000",
        "2000000",
    ]


def test_a_large_variable_is_not_made_again_until_it_is_read(shell):
    counted = "function Get-Count { (Get-Variable rows -ValueOnly).Count }"
    shell.run(f"$rows = 1..900; {counted}")
    is_waiting = "(Get-Variable rows).IsWaiting()"
    assert told(shell, is_waiting) == ["True"]
    assert told(shell, f"{is_waiting}; Get-Count; {is_waiting}") == ["True", "900", "False"]


def test_a_large_variable_is_there_however_it_is_reached(shell, home):
    (home / "count.ps1").write_text("$keys.Count")
    shell.run("""
        $keys = 1..100 | % { [pscustomobject]@{ Id = $_ } }; $row = $keys[7]
        'named', 'emptied', 'typed', 'fixed', 'removed', 'late' | % { Set-Variable $_ (1..900) }
    """)
    changes = """
        $emptied = & {}; @($emptied).Count; [int]$typed = 1
        Set-Variable fixed -Option ReadOnly; Remove-Variable removed
    """
    assert told(shell, changes) == ["0"]
    readings = """
        Set-StrictMode -Version 3; ./count; (Get-Variable named -ValueOnly).Count
        $typed + 1; $fixed.Count; Test-Path variable:removed
        Get-Item missing -ErrorAction Ignore; if (${late}) { $? }; ${late}.Count
    """
    assert told(shell, readings) == ["100", "900", "2", "900", "False", "False", "900"]
    shell.run("$row.Id = 'changed'")
    assert told(shell, "$keys[7].Id") == ["changed"]
    shell.run("$keys = 1")
    assert told(shell, "$keys; $row.Id") == ["1", "changed"]


def test_a_stop_takes_the_command_and_leaves_the_state(shell, witness, called):
    shell.run("$a = 1")
    job = shell.start(f"$a = 2; {called(program('sleeper', 'child'))}", keep_state=True)
    child = witness.alive("child")
    job.stop()
    assert_gone(child)
    assert job.wait().stdout.startswith("[The command was stopped, so")
    assert told(shell, "$a") == ["1"]


def test_a_command_with_a_handle_can_be_typed_to(shell):
    job = shell.start("$env:NAME = Read-Host", keep_state=True, stdin=pt.PIPE)
    job.write("é\n")
    assert job.wait().returncode == 0
    assert shell.env["NAME"] == "é"


def test_a_started_program_goes_on_until_the_shell_closes(shell, witness):
    path, *words = program("sleeper", "server")
    listed = ", ".join(f"'\"{it}\"'" for it in words)
    shell.run(f"$server = Start-Process -NoNewWindow -PassThru '{path}' {listed}")
    server = witness.alive("server")
    assert told(shell, "$server.Id; $server.HasExited") == [str(server.pid), "False"]
    assert shell.close().clean
    assert_gone(server)


def test_a_command_meant_for_a_directory_that_has_gone_is_not_run_elsewhere(scope, pwsh, home):
    shell = scope.shell(pwsh, cwd=home / "sub é [1]")
    (home / "sub é [1]").rmdir()
    outcome = shell.run("New-Item made")
    assert (outcome.returncode, outcome.stdout[-25:]) == (1, "The command was not run.\n")
    assert (shell.cwd, list(home.iterdir())) == (str(home), [])


@pytest.mark.unix
def test_rc_reads_the_profile_once(scope, pwsh, home):
    (home / "powershell").mkdir()
    (home / "powershell" / "profile.ps1").write_text(
        "'noise'; $count += 1; function mine { $count }"
    )
    env = {**os.environ, "XDG_CONFIG_HOME": str(home)}
    assert told(scope.shell(pwsh, rc=True, env=env), "mine") == ["1"]
    assert told(scope.shell(pwsh, env=env), "Test-Path function:mine") == ["False"]


@pytest.mark.linux
def test_programs_get_no_descriptor_of_the_state(shell):
    listing = shell.run("ls -l /proc/self/fd/").stdout
    assert "pipe:" in listing
    assert "proctree" not in listing


def test_a_killed_owner_leaves_no_file(owners, witness, pwsh, temporary, called):
    source = """
        import sys, proctree_native as pt
        shell = pt.Scope().shell(sys.argv[1], env={**__import__("os").environ, "KEY": "secret"})
        shell.run(sys.argv[2])
    """
    env = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary))
    owner = owners.start(source, pwsh, called(program("sleeper", "child")), env=env)
    child = witness.alive("child")
    shell = witness.record(child.ppid())
    assert bool(list(temporary.glob("proctree-*"))) == (sys.platform == "win32")
    owner.kill()
    owner.wait()
    wait_gone(child, shell)
    assert [it for it in temporary.iterdir() if it.is_file()] == []


@pytest.mark.unix
def test_it_runs_on_a_terminal(shell):
    job = shell.start(
        "$env:NAME = Read-Host 'who'; [Console]::IsOutputRedirected", pty=True, keep_state=True
    )
    wait_until(lambda: "who" in job.read(timeout=1), "the prompt", 3 * PATIENCE)
    job.write("me\r")
    assert job.wait().stdout.split()[-1] == "False"
    assert shell.env["NAME"] == "me"
