# Runs in the global scope, where the command is to run too. So its only variable is $__pt.
$ExecutionContext.SessionState.PSVariable.Get('__pt').Options = 'ReadOnly'
$__pt.Items = $ExecutionContext.InvokeProvider.ChildItem
$__pt.Fresh = $__pt.Items.Get([string[]]('variable:', 'function:', 'alias:'), $false, $true, $true)
$null = & ([scriptblock]::Create($__pt.Fields[1]))
if (-not $__pt.Pipeline) { exit 1 }
# A class belongs to the scope that defines it.
if ($__pt.Types) { . $__pt.Types }
(& ([scriptblock]::Create($__pt.Fields[5]))).ForEach({ $ExecutionContext.SessionState.PSVariable.Set($_) })
if ($__pt.Strictness) { Microsoft.PowerShell.Core\Set-StrictMode -Version $__pt.Strictness }

# As at the prompt, the command is a pipeline of its own. Directly inside `try`, any error that ends
# a statement would end the command, and `exit` would end the shell.
try {
    if ($__pt.HadFailed) { Microsoft.PowerShell.Core\Get-History -Id 1 -ErrorAction Ignore }
    $__pt.Left = ($__pt.Pipeline.Invoke(), $?)[1] # The end of this statement resets `$?`.
} catch {
    $__pt.Thrown = $_
} finally {
    $__pt.Last = $__pt.Items.Get([string[]]('variable:', 'function:', 'alias:'), $false, $true, $true)
    Microsoft.PowerShell.Core\Set-PSDebug -Trace 0
    $null = & $__pt.Finish
}
exit $__pt.Status
