"""Runs inside Blender: draws one frame for each line of JSON on standard input, until that closes.

Blender's own Python may have neither this package nor a working NumPy, so only the standard library is used.
"""

import base64
import json
import os
import sys
import tempfile
import traceback
from array import array
from pathlib import Path
from typing import Any

import bpy


def _seen_by_camera_alone(tree: Any, shader: Any) -> None:
    """Keep a glow from lighting anything else."""
    rays = tree.nodes.new("ShaderNodeLightPath")
    tree.links.new(rays.outputs["Is Camera Ray"], shader.inputs["Strength"])


class Studio:
    """One Blender scene, changed only where a frame differs from the last so that Cycles keeps the rest."""

    def __init__(self) -> None:
        bpy.ops.wm.read_factory_settings(use_empty=True)
        self.scene = scene = bpy.context.scene
        render = scene.render
        cycles = scene.cycles
        render.engine = "CYCLES"
        render.threads_mode = "FIXED"
        render.threads = 1
        render.use_compositing = render.use_sequencer = False
        render.use_border = render.use_crop_to_border = True
        render.dither_intensity = 0
        render.resolution_percentage = 100
        render.image_settings.file_format = "BMP"
        render.image_settings.color_mode = "RGB"
        scene.view_settings.view_transform = "Standard"
        cycles.use_denoising = cycles.use_adaptive_sampling = cycles.use_auto_tile = False
        cycles.max_bounces = 0
        cycles.light_sampling_threshold = 0
        cycles.pixel_filter_type = "BOX"

        scene.camera = self._add(bpy.data.cameras.new("camera"))
        scene.camera.data.clip_start = 0.01
        scene.camera.data.clip_end = 1e4
        scene.world = bpy.data.worlds.new("sky")
        scene.world.use_nodes = True
        scene.world.cycles.sampling_method = "NONE"
        self.sky = scene.world.node_tree.nodes["Background"]
        _seen_by_camera_alone(scene.world.node_tree, self.sky)
        self._make_material()
        self.bodies: list[Any] = []
        self.lights: list[Any] = []
        self.last: dict[Any, Any] = {}

    def _add(self, data: Any) -> Any:
        made = bpy.data.objects.new("object", data)
        self.scene.collection.objects.link(made)
        return made

    def _make_material(self) -> None:
        """Matt in each object's own colour, plus that colour times the sky."""
        self.material = material = bpy.data.materials.new("matt")
        material.use_nodes = True
        if bpy.app.version >= (3, 5):
            material.cycles.emission_sampling = "NONE"
        else:
            material.cycles.sample_as_light = False
        tree = material.node_tree
        tree.nodes.clear()
        kinds = ("ObjectInfo", "VectorMath", "Emission", "BsdfDiffuse", "AddShader", "OutputMaterial")
        info, self.tint, glow, matt, both, output = (tree.nodes.new(f"ShaderNode{kind}") for kind in kinds)
        self.tint.operation = "MULTIPLY"
        _seen_by_camera_alone(tree, glow)
        for start, end in (
            (info.outputs["Color"], self.tint.inputs[0]),
            (info.outputs["Color"], matt.inputs["Color"]),
            (self.tint.outputs[0], glow.inputs["Color"]),
            (glow.outputs[0], both.inputs[0]),
            (matt.outputs[0], both.inputs[1]),
            (both.outputs[0], output.inputs["Surface"]),
        ):
            tree.links.new(start, end)

    def _changed(self, name: object, value: object) -> bool:
        changed = self.last.get(name) != value
        self.last[name] = value
        return changed

    def _shape(self, mesh: Any, body: dict[str, Any]) -> None:
        vertices = array("f", base64.b64decode(body["vertices"]))
        corners = array("i", base64.b64decode(body["faces"]))
        count = len(corners) // 3
        mesh.clear_geometry()
        mesh.vertices.add(len(vertices) // 3)
        mesh.loops.add(len(corners))
        mesh.polygons.add(count)
        mesh.vertices.foreach_set("co", vertices)
        mesh.loops.foreach_set("vertex_index", corners)
        mesh.polygons.foreach_set("loop_start", array("i", range(0, len(corners), 3)))
        if bpy.app.version < (4, 0):
            mesh.polygons.foreach_set("loop_total", array("i", [3] * count))
        mesh.polygons.foreach_set("use_smooth", [body["smooth"]] * count)
        mesh.update(calc_edges=True)

    def _cast(self, bodies: int, lights: int) -> None:
        # Cycles would keep its lights in an order that earlier scenes gave, and sample them differently.
        self.scene.render.use_persistent_data = False
        self.scene.render.use_persistent_data = True
        for old in self.bodies + self.lights:
            bpy.data.batch_remove([old, old.data])
        self.bodies = [self._add(bpy.data.meshes.new("body")) for _ in range(bodies)]
        self.lights = [self._add(bpy.data.lights.new("light", "POINT")) for _ in range(lights)]
        for body in self.bodies:
            body.data.materials.append(self.material)
        self.last = {}

    def draw(self, frame: dict[str, Any], path: Path) -> None:
        scene = self.scene
        render = self.scene.render
        if (len(frame["bodies"]), len(frame["lights"])) != (len(self.bodies), len(self.lights)):
            self._cast(len(frame["bodies"]), len(frame["lights"]))
        for made, body in zip(self.bodies, frame["bodies"], strict=True):
            if self._changed(made.name, body):
                self._shape(made.data, body)
                made.color = (*body["colour"], 1)
        for made, light in zip(self.lights, frame["lights"], strict=True):
            if self._changed(made.name, light):
                made.location, made.data.energy, made.data.color = light
                made.data.shadow_soft_size = 0
        if self._changed("sky", frame["sky"]):
            self.sky.inputs["Color"].default_value = (*frame["sky"], 1)
            self.tint.inputs[1].default_value = frame["sky"]
        scene.camera.matrix_world = frame["camera"]
        scene.camera.data.angle = frame["fov"]
        render.resolution_x = render.resolution_y = frame["size"]
        render.border_min_x, render.border_min_y, render.border_max_x, render.border_max_y = frame["border"]
        scene.cycles.samples = frame["samples"]
        render.filepath = str(path)
        bpy.ops.render.render(write_still=True)


def serve() -> None:
    # Replies keep the pipe to themselves; Blender's log of each render goes nowhere.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    studio = Studio()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "frame.bmp"
        for line in sys.stdin:
            studio.draw(json.loads(line), path)
            replies.write(f"\nframe:{base64.b64encode(path.read_bytes()).decode()}\n")


if __name__ == "__main__":
    try:
        serve()
    except Exception:
        traceback.print_exc()
    # Blender's own shutdown would bury an error under its messages, and as a module it can hang.
    sys.stderr.flush()
    os._exit(0)
