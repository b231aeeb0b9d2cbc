# Prints the error that ended the command, if one did, and finds its exit code.
$errors = $Error.ToArray()
# No call tells the strict mode, which this scope has from the command's.
$strictness = 0
try { $null = $__pt_unset } catch { $strictness = 1 }
if ($strictness) { try { $null = ''.Unset } catch { $strictness = 2 } }
if ($strictness) { try { $null = @(0)[1] } catch { $strictness = 3 } }
Microsoft.PowerShell.Core\Set-StrictMode -Off
$ErrorActionPreference, $PSDefaultParameterValues, $WhatIfPreference, $OFS = 'Stop', @{}, $false, ' '
$VerbosePreference = $DebugPreference = 'SilentlyContinue'

if ($__pt.Thrown) {
    $cause = $__pt.Pipeline.PipelineStateInfo.Reason
    # A nested pipeline's own error for an unfinished command has no place, and is shown as nothing.
    if ($__pt.SyntaxErrors) { $cause = [Management.Automation.ParseException]::new([Management.Automation.Language.ParseError[]]$__pt.SyntaxErrors) }
    $record = if ($cause -is [Management.Automation.IContainsErrorRecord]) { $cause.ErrorRecord } else { $__pt.Thrown }
    $errors = @($record) + @(foreach ($it in $errors) { if ($it -ne $__pt.Thrown -and $it -ne $record -and $it -ne $cause) { $it } })
    $Host.UI.WriteErrorLine((Microsoft.PowerShell.Utility\Out-String -InputObject $record).Trim())
}

# Each assignment boxes the number anew, which tells this command's code from an earlier one's.
$variable = $ExecutionContext.SessionState.PSVariable.Get('global:LASTEXITCODE')
$isNew = $variable -and -not ($__pt.LastExitCode -and [object]::ReferenceEquals($variable.Value, $__pt.LastExitCode.Item1))
$code = if ($isNew) { $variable.Value -as [int] }
$failure = if ($errors.Count -and -not [object]::ReferenceEquals($errors[0], $__pt.LastError)) { $errors[0] }

# Whether a pipeline comes after the one that wrote this error. A program fails without writing one.
function __pt_is_followed($record) {
    if (-not $record.InvocationInfo -or $record.InvocationInfo.ScriptName) { return $false }
    $line, $column = $record.InvocationInfo.ScriptLineNumber, $record.InvocationInfo.OffsetInLine
    $null -ne $__pt.Syntax.Find({
            $start = $args[0].Extent
            $args[0] -is [Management.Automation.Language.PipelineAst] -and $args[0].Parent -isnot [Management.Automation.Language.ExpressionAst] -and
            ($start.StartLineNumber -gt $line -or ($start.StartLineNumber -eq $line -and $start.StartColumnNumber -gt $column))
        }, $false)
}

# Whether the text has a way to skip the line that was added to it, and that is not `exit`.
function __pt_leaves_early {
    $jumps = $__pt.Syntax.FindAll({ $args[0].GetType().Name -match '^(Break|Continue|Exit)Statement' }, $true)
    if (@($jumps) -match '^exit') { return $false }
    foreach ($above in $jumps) {
        while ($above -and $above -isnot [Management.Automation.Language.LabeledStatementAst] -and $above.GetType().Name -notmatch '^Trap') { $above = $above.Parent }
        if (-not $above) { return $true }
    }
    $__pt.HasOwnReturn -or -not $__pt.Syntax.EndBlock.Unnamed
}

# A pipeline does not tell what has ended it, but `exit` always leaves a new code.
if ($null -eq $__pt.Succeeded -and (-not $isNew -or (__pt_leaves_early))) { $__pt.Succeeded = $__pt.Left }

$isOfProgram = $failure.FullyQualifiedErrorId -match '^(NativeCommandError|ProgramExitedWithNonZeroCode)'
$__pt.Status = if ($__pt.Thrown) { if ($isOfProgram -and $code) { $code } else { 1 } }
elseif ($null -eq $__pt.Succeeded) { [int]$code } # It has called `exit`.
elseif ($__pt.Succeeded) { 0 }
elseif ($isOfProgram -and $isNew) { [int]$code } # Windows PowerShell takes any line of `2>&1` for a failure.
elseif ($code -and (-not $failure -or (__pt_is_followed $failure))) { $code }
else { 1 }
if (-not $__pt.Saves) { return }
