# Takes on the state, and makes the command's pipeline. Each record is a kind, a count and fields.
$ErrorActionPreference = 'Stop'
$session = $ExecutionContext.SessionState
$records = @{}
for ($index = 6; $index -lt $__pt.Fields.Count; $index += 2 + $count) {
    $kind, $count = $__pt.Fields[$index], [int]$__pt.Fields[$index + 1]
    if (-not $records[$kind]) { $records[$kind] = [Collections.ArrayList]::new() }
    $null = $records[$kind].Add([string[]]$__pt.Fields[($index + 2)..($index + 1 + $count)])
}
$__pt.Values, $__pt.Variables = [scriptblock]::Create($__pt.Fields[2]), $records['variable']
$__pt.Finish = [scriptblock]::Create($__pt.Fields[3])
. $__pt.Values
$__pt.Notes = [Collections.Generic.List[string]]::new()
$__pt.Tables = @{}
foreach ($name in 'modules', 'types', 'drives', 'removed', 'settings') { $__pt.Tables[$name] = [ordered]@{} }
foreach ($it in $records['table']) { $__pt.Tables[$it[0]][$it[1]] = $it[2] }
$settings = $__pt.Tables['settings']
$__pt.Strictness, $__pt.Thrown, $__pt.Succeeded, $__pt.Status = $settings['strictness'], $null, $null, 1
$__pt.Saves, $__pt.HadFailed, $isOnTerminal = foreach ($it in $records['call'][0]) { $it -eq 'True' }

# Programs would inherit the descriptor. The file that was opened through it closes at an exec.
foreach ($it in $records['descriptor']) { [Microsoft.Win32.SafeHandles.SafeFileHandle]::new([int]$it[0], $true).Dispose() }

$utf8 = [Text.UTF8Encoding]::new($false)
# On Windows that is the code page of the console, which is this command's own.
# The .NET Framework's own UTF-8 would put a BOM before what is piped to a program.
foreach ($name in 'OutputEncoding', 'InputEncoding') {
    if ([Console]::$name.CodePage -ne 65001 -or [Console]::$name.GetPreamble().Length) { [Console]::$name = $utf8 }
}
$global:OutputEncoding = $utf8
$global:ProgressPreference = 'SilentlyContinue'
if ($PSVersionTable.PSVersion -ge '7.2' -and -not $isOnTerminal) {
    $PSStyle.OutputRendering = 'PlainText'
    # Errors take their colour from the console, which a command has on Windows though nothing is printed there.
    if ($IsWindows) { $env:__SUPPRESSANSIESCAPESEQUENCES = '1' }
}

$__pt.Defaults = @{}
foreach ($it in $__pt.Fresh) {
    if ($it -is [psvariable]) { $__pt.Defaults["`$$($it.Name)"] = $it.Value }
    elseif ($it -is [Management.Automation.AliasInfo]) { $__pt.Defaults["alias:$($it.Name)"] = $it.Definition }
    else { $__pt.Defaults["function:$($it.Name)"] = $it.ScriptBlock }
}

function __pt_set_environment {
    foreach ($it in $records['whole_environment']) {
        foreach ($name in [Environment]::GetEnvironmentVariables().Keys) {
            if ($name -notin $it) { [Environment]::SetEnvironmentVariable($name, [NullString]::Value) }
        }
    }
    foreach ($it in $records['environment']) {
        if ($it.Count -eq 1) { [Environment]::SetEnvironmentVariable($it[0], [NullString]::Value) }
        elseif (-not $it[1].Equals([Environment]::GetEnvironmentVariable($it[0]))) { [Environment]::SetEnvironmentVariable($it[0], $it[1]) }
    }
}
__pt_set_environment
foreach ($it in $__pt.Tables['modules'].GetEnumerator()) {
    try { Import-Module $it.Key -Prefix $it.Value -Global -DisableNameChecking *>$null }
    catch { $__pt.Notes.Add("The module $($it.Key) could not be imported again, so it is gone.") }
}
if ($__pt.Tables['modules'].Count) { __pt_set_environment }

foreach ($it in $__pt.Tables['drives'].GetEnumerator()) {
    $provider, $root = $it.Value -split ' ', 2
    try { $session.Drive.New([Management.Automation.PSDriveInfo]::new($it.Key, $session.Provider.GetOne($provider), $root, '', $null), 'global') }
    catch { $__pt.Notes.Add("The drive $($it.Key) could not be made again, so it is gone.") }
}
# One that has gone is left out. The shell is in the last already, so that cannot fail.
foreach ($it in $records['place']) {
    try {
        $null = $session.Path.SetLocation([WildcardPattern]::Escape($it[1]))
        if ($it[0] -eq 'stack') { $session.Path.PushCurrentLocation('') }
    } catch { if ($it[0] -eq 'current') { throw } }
}

# .NET's methods have a directory of their own, which `cd` leaves as it is.
foreach ($it in $records['process_directory']) { if ([IO.Directory]::Exists($it[0])) { [Environment]::CurrentDirectory = $it[0] } }

foreach ($path in $__pt.Tables['removed'].Keys) {
    try { $ExecutionContext.InvokeProvider.Item.Remove([string[]]$path, $false, $true, $true) } catch { continue }
}
foreach ($it in $records['function']) {
    $block = __pt_block $it[2] $it[3] $it[4]
    $null = $ExecutionContext.InvokeProvider.Item.Set([string[]]"function:global:$($it[0])", $block, $true, $true)
    if ($it[1]) { $ExecutionContext.InvokeProvider.Item.Get([string[]]"function:$($it[0])", $true, $true)[0].Options = $it[1] }
}
foreach ($it in $records['alias']) {
    $old = $ExecutionContext.InvokeCommand.GetCommand($it[0], 'Alias')
    $options = if ($old) { $old.Options -band 'AllScope' } else { 'None' }
    Microsoft.PowerShell.Utility\Set-Alias $it[0] $it[1] -Scope Global -Force -Option $options
}
$__pt.Types = if ($__pt.Tables['types'].Count -or $settings['using']) {
    [scriptblock]::Create("$($settings['using'])`n$($__pt.Tables['types'].Values -join "`n")")
}

$__pt.Command = $text = $__pt.Fields[4]
$errors = $null
$__pt.Syntax = [Management.Automation.Language.Parser]::ParseInput($text, [ref]$null, [ref]$errors)
$__pt.SyntaxErrors = foreach ($it in $errors) { if ($it.ErrorId -ne 'TypeNotFound') { $it } }
$__pt.IsWhole = -not $__pt.SyntaxErrors
if ($__pt.IsWhole -and $__pt.Syntax.EndBlock.Unnamed) {
    # `exit` would drop a table whose columns PowerShell is still measuring, and `return` would skip the last line.
    $ends = @(if ($text -match '\b(exit|return)\b') { $__pt.Syntax.FindAll({ $args[0].GetType().Name -match '^(Exit|Return)Statement' }, $false) })
    [array]::Reverse($ends)
    foreach ($it in $ends) {
        $isExit = $it -is [Management.Automation.Language.ExitStatementAst]
        for ($above = $it; $above -and "$($above.GetType().Name)" -notmatch '^Trap|Expression' -and -not ($isExit -and $above.Finally); ) { $above = $above.Parent }
        # There `return` means something else, or a `finally` could change the code.
        if ($above) { $__pt.HasOwnReturn = $__pt.HasOwnReturn -or -not $isExit; continue }
        $start, $value = $it.Extent.StartOffset, $it.Pipeline.Extent.Text
        $new = if ($isExit) { "return `$(`$global:LASTEXITCODE = $(if ($value) { $value } else { 0 }); `$global:__pt.LastExitCode = `$null)" }
        else { "if (1) { $value; `$global:__pt.Succeeded = `$?; return }" }
        $text = $text.Remove($start, $it.Extent.Text.Length).Insert($start, $new)
    }
    $text += "`n`n`$global:__pt.Succeeded = `$?"
}
$Error.Clear()
$pipeline = [runspace]::DefaultRunspace.CreateNestedPipeline($text, $true)
$pipeline.Commands[0].MergeMyResults('Error', 'Output')
$pipeline.Commands.Add('Microsoft.PowerShell.Core\Out-Default')
$__pt.Pipeline = $pipeline
